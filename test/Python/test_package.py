import os
import re
import subprocess
import sys

import pytest
from common import ROOT

import attn


def test_the_examples_of_the_manual(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(blocks) > 5
    exec("\n".join(blocks), {})  # noqa: S102


def test_the_stubs_name_what_the_module_has():
    stubs = (ROOT / "python/attn/_core.pyi").read_text(encoding="utf-8")
    owners = [attn._core, *(x for x in vars(attn._core).values() if isinstance(x, type))]
    bound = {name for owner in owners for name in vars(owner) if not name.startswith("_")}
    assert set(re.findall(r"(?:def|class) ([a-zA-Z]\w*)", stubs)) == bound


@pytest.mark.skipif("ATTN_BUILD_DIR" not in os.environ, reason="needs a build to install")
def test_the_files_of_a_wheel_need_no_llvm(tmp_path):
    install = ["cmake", "--install", os.environ["ATTN_BUILD_DIR"], "--component", "python"]
    subprocess.run([*install, "--prefix", tmp_path], check=True)
    job = f"""
import sys, numpy, attn
assert attn.__file__.startswith({str(tmp_path)!r})
assert not {{"torch", "jax"}} & sys.modules.keys()
x = numpy.ones((1, 1, 3, 2))
assert (attn.load({str(ROOT / "examples/causal.mlir")!r})(x, x, x) == 1).all()
print(open("/proc/self/maps").read())
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    mapped = subprocess.check_output([sys.executable, "-c", job], env=environment, text=True)
    assert "libLLVM" not in mapped and "libMLIR" not in mapped
    assert f"{tmp_path}/attn/libgomp" in mapped
    if os.path.exists("/etc/debian_version"):
        licenses = "".join(path.read_text() for path in (tmp_path / "attn/licenses").iterdir())
        for part in ["LLVM Exceptions", "RUNTIME LIBRARY EXCEPTION", "Zstd", "Wenzel Jakob"]:
            assert part in licenses
