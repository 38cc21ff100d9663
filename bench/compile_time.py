"""How the time to compile a model's gradient grows with its number of layers.

`python bench/compile_time.py 32` prints the spec of 32 layers, for a profiler.
"""

import sys
from pathlib import Path

from process import Tools

DEPTHS = (4, 8, 16, 32, 64)
SIZES = "B=1,T=32,M=128,H=2,D=64,F=256"

WEIGHTS = """%gain#: float[M], %wq#: float[M,H,D], %wk#: float[M,H,D], %wv#: float[M,H,D],
    %wo#: float[H,D,M], %mlp_gain#: float[M], %up#: float[M,F], %down#: float[F,M]"""
LAYER = """
  %n# = attn.call @rms_norm(%x#, %gain#, 1e-6)
  %q# = attn.einsum "btm,mhd->bhtd" %n#, %wq#
  %k# = attn.einsum "btm,mhd->bhtd" %n#, %wk#
  %v# = attn.einsum "btm,mhd->bhtd" %n#, %wv#
  %s# = attn.einsum "bhqd,bhtd->bhqt" %q#, %k#
  %z# = attn.map "bhqt" (%s# / sqrt(D))
  %m# = attn.mask "bhqt" %z# where (t <= q)
  %p# = attn.softmax "bhqt" %m# over "t"
  %o# = attn.einsum "bhqt,bhtd->bhqd" %p#, %v#
  %a# = attn.einsum "bhtd,hdm->btm" %o#, %wo#
  %y# = attn.map "btm" (%x# + %a#)
  %r# = attn.call @rms_norm(%y#, %mlp_gain#, 1e-6)
  %u# = attn.einsum "btm,mf->btf" %r#, %up#
  %g# = attn.map "btf" (%u# * sigmoid(%u#))
  %f# = attn.einsum "btf,fm->btm" %g#, %down#
  %x$ = attn.map "btm" (%y# + %f#)
"""


def write_model(layers: int) -> str:
    """Equal transformer layers, each with weights of its own."""

    def repeat(text: str) -> list[str]:
        return [text.replace("#", str(i)).replace("$", str(i + 1)) for i in range(layers)]

    inputs = ",\n    ".join(["%x0: float[B,T,M]", *repeat(WEIGHTS)])
    return (
        f'attn.import "norm"\nattn.graph @model({inputs}) -> (out) {{'
        f"{''.join(repeat(LAYER))}  attn.return %x{layers}\n}}\n"
    )


def run_compile_time(tools: Tools, scratch: Path) -> None:
    spec = scratch / "model.mlir"
    for layers in DEPTHS:
        spec.write_text(write_model(layers))
        compile_ms = tools.time(spec, "--random", SIZES, "--grad").compile_ms
        assert compile_ms is not None
        print(f"{layers} layers with gradients: {compile_ms / 1000:.2f} s", flush=True)


if __name__ == "__main__":
    print(write_model(int(sys.argv[1])))
