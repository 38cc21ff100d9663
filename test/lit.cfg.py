import os
import subprocess

import lit.formats

config.name = "attn"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "harness"]
config.test_source_root = os.path.join(config.source_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [config.tools_dir, config.llvm_tools_dir, config.environment["PATH"]]
)
for folder in ["docs", "examples", "stdlib"]:
    config.substitutions.append(("%" + folder, os.path.join(config.source_dir, folder)))
for name in ["source_dir", "build_dir", "fmt_dir", "mlir_dir", "cmake"]:
    config.substitutions.append(("%{" + name + "}", getattr(config, name)))
config.substitutions.append(("%python", config.python))

config.environment["PYTHONPATH"] = os.path.join(config.test_source_root, "Examples")
# Without bytecode, each process would spend a second importing NumPy.
config.environment["PYTHONPYCACHEPREFIX"] = os.path.join(config.build_dir, "test", "bytecode")
config.environment["ATTN_CACHE_MB"] = "0"
config.environment["ATTN_GUARD_PAGES"] = "1"
# Tests run side by side, so no thread should spin while it waits.
config.environment["OMP_WAIT_POLICY"] = "passive"
config.environment["OPENBLAS_NUM_THREADS"] = "1"


def host_runs(cpu):
    """Any failure but the refusal of that processor is left for the tests to show."""
    spec = os.path.join(config.source_dir, "examples", "projection.mlir")
    command = ["attn-run", spec, "--random", "T=1,M=1,N=1", "--cpu", cpu]
    probe = subprocess.run(
        command, env=config.environment, capture_output=True, text=True, check=False
    )
    return "cannot run on this processor" not in probe.stderr


for cpu in ["x86-64", "haswell", "skylake-avx512"]:
    if host_runs(cpu):
        config.available_features.add("host-runs-" + cpu)
    else:
        lit_config.note(f"skipping the tests of --cpu {cpu}, whose code this host cannot run")

if config.sanitized:
    lit_config.note("skipping the tests that load libattn into Python, which lacks the sanitizers")
else:
    config.available_features.add("python-loads-libattn")
