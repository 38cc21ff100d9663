# RUN: %python %s
"""The tile program, run by stock mlir-opt and mlir-runner, agrees with the interpreter."""

import re
import shutil
import subprocess
import unittest
from pathlib import Path

import numpy as np
from harness.catalogue import CORES, LAYERS, RECORDINGS
from harness.check import assert_close, narrow
from harness.derivatives import derive, with_cotangents
from harness.inputs import Shape, make_inputs
from harness.pages import code_blocks
from harness.tool import invoke, run
from safetensors.numpy import load_file

UTILITIES = Path(shutil.which("mlir-runner")).resolve().parents[1] / "lib"
# The manual's own command.
(LOWERING,) = [text for _, text in code_blocks("mlir.md") if text.startswith("mlir-opt program")]
PASSES = re.findall(r"--[\w-]+(?:=[\w-]+)?", LOWERING)
STORAGE = {"f32": np.float32, "i8": np.int8, "i32": np.int32, "i64": np.int64}


def solve_sizes(spec, inputs):
    """Each size by name, as --explain reports them."""
    heading = invoke(spec, inputs, "--explain").stdout.splitlines()[0]
    sizes = {name: int(value) for name, value in re.findall(r"(\S+)=(\d+)", heading)}
    return sizes | {"leading": sizes.get("...")}


def pass_tensor(name, array, kind, is_printed):
    """The global that holds an array, the ops that make `%name` of it, and those that print it."""
    element = re.search(r"(\w\d+), strided", kind)[1]
    x = np.asarray(array).astype(STORAGE[element], order="C")
    shape = "".join(f"{size}x" for size in x.shape) + element
    dense, unranked = f"memref<{shape}>", f"memref<*x{element}>"
    # An axis of size 1 may be broadcast, which a stride of 0 does.
    strides = [
        (size > 1) * step // x.itemsize for size, step in zip(x.shape, x.strides, strict=True)
    ]
    strides[-1:] = [1] * bool(strides)
    view = f"memref<{shape}, strided<{strides}>>"
    data = f'memref.global @{name}.data : {dense} = dense<"0x{x.tobytes().hex()}">'
    before = f"""
        %{name}.data = memref.get_global @{name}.data : {dense}
        %{name}.view = memref.reinterpret_cast %{name}.data to offset: [0],
            sizes: {list(x.shape)}, strides: {strides} : {dense} to {view}
        %{name} = memref.cast %{name}.view : {view} to {kind}"""
    after = f"""
        %{name}.any = memref.cast %{name}.data : {dense} to {unranked}
        func.call @printMemref{element.upper()}(%{name}.any) : ({unranked}) -> ()"""
    return data, before, after * is_printed


def write_main(program, tensors, sizes, results):
    """A function that calls the program on `tensors`, and prints the results."""
    function, signature = re.search(r"func.func @(\S+)\((.*)\) \{", program).groups()
    names, kinds = zip(*re.findall(r"%([\w.]+): (index|memref<.*?>>)", signature), strict=True)
    parts = [
        ("", f"%{name} = arith.constant {sizes[name]} : index", "")
        if kind == "index"
        else pass_tensor(name, tensors[name], kind, name in results)
        for name, kind in zip(names, kinds, strict=True)
    ]
    data, before, after = ("\n".join(lines) for lines in zip(*parts, strict=True))
    for element in STORAGE:
        data += f"\nfunc.func private @printMemref{element.upper()}(memref<*x{element}>)"
    return f"""{data}
    func.func @main() {{
        {before}
        func.call @{function}(%{", %".join(names)}) : ({", ".join(kinds)}) -> ()
        {after}
        return
    }}"""


def run_with_stock_tools(spec, inputs, sizes, like):
    """Gives results with the shapes and types of those in `like`."""
    program = derive(spec, "--attn-to-linalg", "--mlir-use-nameloc-as-prefix")
    blanks = {name: np.full_like(x, 77) for name, x in like.items()}
    main = write_main(program, inputs | blanks, sizes, like)
    module = program.rstrip().removesuffix("}") + main + "\n}"
    lowered = subprocess.check_output(["mlir-opt", *PASSES], input=module, text=True)
    libraries = [f"--shared-libs={UTILITIES}/libmlir_{x}runner_utils.so" for x in ["", "c_"]]
    # An assertion prints and aborts, which would lose what is buffered.
    command = ["stdbuf", "-oL", "mlir-runner", "--entry-point-result=void", *libraries]
    printed = subprocess.check_output(command, input=lowered, text=True, stderr=subprocess.STDOUT)
    blocks = [
        re.findall(r"[^\s\[\],]+", x.split("data =")[1]) for x in printed.split("Unranked")[1:]
    ]
    return {
        name: np.array(words, float).astype(x.dtype).reshape(x.shape)
        for (name, x), words in zip(like.items(), blocks, strict=True)
    }


class StockTools(unittest.TestCase):
    def check(self, spec, inputs, slack=1):
        expected = run(spec, inputs, "--target", "reference")
        results = run_with_stock_tools(spec, inputs, solve_sizes(spec, inputs), expected)
        assert_close(results, expected, slack)

    def test_cores(self):
        for name in CORES:
            with self.subTest(name):
                self.check(name, narrow(make_inputs(name, Shape(Q=37, T=101))))

    def test_layers(self):
        for name in LAYERS:
            with self.subTest(name):
                self.check(name, load_file(RECORDINGS / name / "inputs.safetensors"))

    def test_gradients(self):
        for name in ["rel_bias", "dropout"]:
            with self.subTest(name):
                inputs = narrow(make_inputs(name, Shape(Q=37, T=101)))
                self.check(derive(name, "--attn-gradient"), with_cotangents(name, inputs), slack=5)

    def test_garbage_behind_a_mask_and_rows_with_no_key(self):
        inputs = narrow(make_inputs("padded", Shape(Q=37, T=200)) | {"length": [101, 0]})
        inputs["k"][:, :, 101:] = inputs["v"][:, :, 101:] = np.nan
        self.check("padded", inputs)

    def test_an_index_out_of_range_fails_an_assertion(self):
        inputs = narrow(make_inputs("paged", Shape(Q=3, T=101)))
        sizes, like = solve_sizes("paged", inputs), run("paged", inputs)
        inputs["pages"][0, 0] = 10**6
        with self.assertRaises(subprocess.CalledProcessError) as caught:
            run_with_stock_tools("paged", inputs, sizes, like)
        self.assertIn("out of range", caught.exception.output)


unittest.main()
