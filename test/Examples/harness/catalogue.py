"""How each example is tested: a layer against recorded results, any other against a formula."""

from pathlib import Path

from harness.tool import EXAMPLES

RECORDINGS = Path(__file__).parents[1] / "Inputs"

_HEADS = "H=3,D=7,E=9,N=17"
_MODEL = f"M=21,{_HEADS}"
_PAIR = f"...=2,Q=97,T=193,MQ=19,{_MODEL}"
_GRID = f"B=1,S=13,L=19,{_MODEL}"

# Flags that make up inputs for each layer, larger than the recorded ones.
LAYERS = {
    "haiku_mha": ["--random", f"...=2,Q=97,T=193,MQ=19,MK=5,MV=6,{_HEADS}"],
    "flax_mha": ["--random", _PAIR],
    "key_mask": ["--random", _PAIR],
    "multi_repeat": ["--random", f"{_PAIR},R=2"],
    "flax_decode": ["--random", f"...=3,T=1500,{_MODEL}", "--set", "index=1100"],
    "toeplitz": ["--random", f"...=2,X=11,Y=13,{_MODEL}"],
    "combiner_fixed": ["--random", f"B=1,S=5,L=97,{_MODEL}"],
    "combiner_axial_rowmajor": ["--random", _GRID],
    "combiner_axial_mixture": ["--random", _GRID],
    "combiner_logsparse": ["--random", f"B=1,T=257,{_MODEL}"],
}

CORES = [name for name in EXAMPLES if name not in LAYERS]
