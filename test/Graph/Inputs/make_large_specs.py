"""Writes specs at and past each limit into a folder."""

import pathlib
import sys


def graph(expression, shape="T"):
    return (
        f"attn.graph @f(%x: f32[{shape}]) -> (out) {{\n"
        f'  %y = attn.map "t" ({expression})\n  attn.return %y\n}}\n'
    )


def doubling(levels):
    text = graph("%x + 1").replace("@f", "@f0")
    for level in range(levels):
        text += (
            f"attn.graph @f{level + 1}(%x: f32[T]) -> (out) {{\n"
            f"  %y = attn.call @f{level}(%x)\n  %z = attn.call @f{level}(%y)\n"
            "  attn.return %z\n}\n"
        )
    return text


def listed(item, count):
    return ", ".join(item.format(i=i) for i in range(count))


def with_inputs(item, count):
    return graph("%x").replace("%x: f32[T]", "%x: f32[T], " + listed(item, count))


def with_locations(form):
    aliases = "".join(f"#loc{i + 1} = loc({form.format(f'#loc{i}')})\n" for i in range(2000))
    return '#loc0 = loc("f":1:1)\n' + aliases + graph("%x") + " loc(#loc2000)"


def doubled_in_generic_form(times):
    sums = "".join(f"%a{i + 1} = arith.addf %a{i}, %a{i} : f32\n" for i in range(times))
    return f"""
    "attn.graph"() <{{sym_name = "f", input_names = [], result_names = ["out"],
        broadcast_axes = array<i32>, declared_types = [none]}}> ({{
      %y = "attn.map"() <{{labels = ""}}> ({{
        %a0 = arith.constant 1.0 : f32
        {sums} attn.yield %a{times} : f32
      }}) : () -> !attn.tensor<f32>
      "attn.return"(%y) : (!attn.tensor<f32>) -> ()
    }}) : () -> ()"""


specs = {
    "doubled_location": with_locations("callsite({0} at {0})"),
    "nested_location": with_locations('"x"({0})'),
    "alias": "#loc1 = [1]\n" + graph("%x"),
    "shared_terms": doubled_in_generic_form(100),
    "digits": graph("%x * 0." + "9" * 1_000_000),
    "wide_type": graph("%x").replace("(%x)", "(%x) {a = dense<1> : tensor<4xi16000000>}"),
    "inputs": with_inputs("%x{i}: f32", 4096),
    "symbols": with_inputs("%x{i}: f32[S{i}]", 256),
    "operands": graph("%x").replace('map "t" (%x)', f'concat "t" {listed("%x", 257)} along "t"'),
    "longest": graph(" + ".join(["%x"] * 990)),
    "windows": "\ufeff" + graph("%x // a comment\n + 1").replace("\n", "\r\n"),
    "chain": graph(" + ".join(["%x"] * 100_000)),
    "signs": graph("- " * 100_000 + "%x"),
    "size_signs": graph("%x", "- " * 100_000 + "T"),
    "brackets": "[" * 100_000,
    "types": "attn.graph @f() -> (out) attributes {a = " + "tuple<" * 100_000,
    "affine": "attn.graph @f() -> (out) attributes {a = affine_map<(i) -> (i)>}",
    "bytes": graph("%x") + " " * 2**20,
    "imports": 'attn.import "norm"\n' * 10_000,
    "doubling": doubling(60),
    "empty": "",
    "foreign": "module {}\n" + graph("%x"),
    "misspelt": graph("exq(%x)"),
}
folder = pathlib.Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for name, text in specs.items():
    (folder / name).write_bytes(text.encode())
