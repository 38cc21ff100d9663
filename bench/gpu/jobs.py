"""What is timed, and what comes of it. The coordinating process loads no GPU library."""

from dataclasses import dataclass, field

from tensors import Array

EXAMPLES = {
    "dense": "dense",
    "causal": "causal",
    "window": "window",
    "document": "document",
    "alibi": "alibi",
    "softcap": "softcap",
    "prefix": "prefix_lm",
    "decode": "dense",
    "paged": "paged",
}
DECODERS = ("decode", "paged")
# Per unmasked query-key pair and element of a head.
FLOPS = {"forward": 4, "backward": 10, "both": 14}


@dataclass(frozen=True)
class Case:
    variant: str
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    head_size: int
    page_size: int = 0

    @property
    def decodes(self) -> bool:
        return self.variant in DECODERS

    def __str__(self) -> str:
        return f"{self.variant} D={self.head_size} {self.batch}x{self.keys}"


@dataclass(frozen=True)
class Job:
    """A case is a Case or the name of a layer. attn's contenders are "attn" and "attn_sm_80"."""

    case: Case | str
    contender: str
    dtype: str
    part: str
    tiles: str = ""

    @property
    def is_attn(self) -> bool:
        return self.contender.startswith("attn")

    def __str__(self) -> str:
        return f"{self.case} {self.part} {self.contender} {self.tiles}".strip()


@dataclass(frozen=True)
class Figures:
    seconds: float
    # Flops, or bytes read when decoding; zero for a layer.
    work: float
    # For each result, a random projection and the norm of every row.
    sketches: dict[str, Array] = field(default_factory=dict)


def can_run(contender: str, case: Case | str, part: str) -> bool:
    if contender.startswith("attn"):
        return part != "backward"
    if isinstance(case, str) or contender == "jax":
        return isinstance(case, str) and contender == "jax"
    if contender.endswith("_folded"):
        return case.decodes
    if contender == "flex_sigmoid":
        return case.variant == "softcap"
    if contender.startswith("flex"):
        return case.variant != "paged"
    return case.decodes or case.variant in ("dense", "causal")
