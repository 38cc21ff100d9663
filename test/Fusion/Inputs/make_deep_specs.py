"""Writes specs that are long in one way or another into a folder."""

import pathlib
import sys


def chain(count, step, parameters="%v0: f32[T,D], %w: f32[D,D]"):
    """`step` makes {y} from {x}."""
    lines = [step.format(x=f"%v{i}", y=f"%v{i + 1}") for i in range(count)]
    return "\n".join(
        [f"attn.graph @f({parameters}) -> (out) {{", *lines, f"attn.return %v{count}", "}"]
    )


ATTEND = """{y}.s = attn.einsum "qd,td->qt" {x}, {x}
{y}.p = attn.softmax "qt" {y}.s over "t"
{y} = attn.einsum "qt,td->qd" {y}.p, {x}"""
MASK = '{y} = attn.mask "td" {x} where (t <> d)'
COUNT = '{y} = attn.map "td" ({x}' + " + 1" * 450 + ")"

specs = {
    "maps": chain(600, '{y} = attn.map "td" ({x} * 0.5 + 1)'),
    "layers": chain(1000, ATTEND),
    "scans": chain(1000, '{y} = attn.scan max "td" {x} over "t"'),
    "updates": chain(1000, '{y} = attn.update "td" {x}[t + 0, d] = %w'),
    "terms": chain(8, COUNT),
    "masks": chain(120, MASK),
    "more_masks": chain(5000, MASK),
    "masked_terms": chain(20, MASK.replace("{y}", "{y}.m") + "\n" + COUNT.replace("{x}", "{y}.m")),
    "doubling": chain(
        40,
        '{y}.m = attn.mask "td" {x} where (t <> d)\n'
        '{y} = attn.map "td" ({y}.m[t div 2, d] * {y}.m[t div 3, d]) sizes (t = T)',
    ),
    "shifts": chain(40, '{y} = attn.map "td" ({x}[t div 2, d] + {x}[t div 3, d]) sizes (t = T)'),
    "rolls": chain(
        40,
        '{y}.c = attn.concat "td" {x}, {x} along "t"\n'
        '{y} = attn.slice "td" {y}.c along "t" from 1 to T + 1',
    ),
    "diamonds": chain(
        40,
        '{y}.p = attn.softmax "td" {x} over "d"\n{y} = attn.map "td" ({x} + {y}.p)',
    ),
    "products": chain(
        80,
        '{y}.s = attn.einsum "qd,td->qt" %q, %q\n{y} = attn.map "qt" ({x} * 0.5 + {y}.s)',
        "%v0: f32[T,T], %q: f32[T,D]",
    ),
}
folder = pathlib.Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for name, text in specs.items():
    (folder / name).write_text(text)
