"""What is timed. A case is an example, its inputs and the peers that can run it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import masks
from peers import LIBRARIES
from tensors import BF16, Array, Tensors, normal, rng

MODEL, HEADS, HEAD_SIZE = 256, 4, 64
PAGE_SIZE = 32  # The least that every peer with pages has.
CORE_PEERS = (*LIBRARIES, "xla")


class Work(NamedTuple):
    """The least that any kernel must do."""

    flops: float
    bytes_read: float
    is_bf16: bool


@dataclass(frozen=True)
class Case:
    example: str
    inputs: Callable[[], Tensors]
    peers: tuple[str, ...] = CORE_PEERS
    tokens_first: bool = False
    """Whether q, k and v lie in memory as [B,T,H,D]."""


def count_work(example: str, inputs: Tensors) -> Work | None:
    """Counts only the pairs, and the keys, that a mask leaves. None if the work is not known."""
    if example == "projection":
        return Work(
            2 * inputs["x"].size * inputs["w"].shape[1],
            inputs["w"].nbytes,
            inputs["w"].dtype == BF16,
        )
    if "q" not in inputs or example.startswith("research/"):
        return None
    keys = float(inputs["length"].mean()) if example == "paged" else inputs["k"].shape[2]
    seen = masks.visible(example, inputs)
    flops = (14 if "d_out" in inputs else 4) * inputs["q"].size * keys
    cache_bytes: float = inputs["k"].nbytes + inputs["v"].nbytes
    if seen is not None:
        flops, cache_bytes = flops * float(seen.mean()), cache_bytes * float(seen.any(2).mean())
    return Work(flops, cache_bytes, inputs["q"].dtype == BF16)


def qkv(b: int, h: int, g: int, q: int, t: int, d: int, dtype: DTypeLike = np.float32) -> Tensors:
    shapes = {"q": (b, h, q, d), "k": (b, g, t, d), "v": (b, g, t, d)}
    return {name: normal(*shape, dtype=dtype) for name, shape in shapes.items()}


def ints(values: object) -> Array:
    return np.asarray(values, np.int32)


def triangle(tokens: int, rank: int = 4) -> Array:
    return np.tri(tokens, dtype=bool).reshape((1,) * (rank - 2) + (tokens, tokens))


def window(tokens: int) -> Tensors:
    return qkv(1, 8, 8, tokens, tokens, 64) | {"width": ints(256)}


def documents(*lengths: int) -> Tensors:
    doc = np.repeat(np.arange(len(lengths)), lengths)
    return qkv(1, 8, 8, doc.size, doc.size, 64) | {"doc": ints([doc])}


def chosen_blocks(tokens: int) -> Tensors:
    """Each run of 64 queries sees four blocks, drawn from its own and the earlier ones."""
    runs = tokens // 64
    blocks = rng.integers(np.arange(runs)[:, None] + 1, size=(1, 8, runs, 4))
    return qkv(1, 8, 8, tokens, tokens, 64) | {"blocks": ints(blocks)}


def paged(b: int, h: int, g: int, t: int, d: int, dtype: DTypeLike = np.float32) -> Tensors:
    count = b * t // PAGE_SIZE
    return {
        "q": normal(b, h, 1, d, dtype=dtype),
        "k": normal(count, g, PAGE_SIZE, d, dtype=dtype),
        "v": normal(count, g, PAGE_SIZE, d, dtype=dtype),
        "pages": ints(rng.permutation(count).reshape(b, -1)),
        "length": ints([t] * b),
    }


def weight(*shape: int) -> Array:
    return normal(*shape) * np.float32(MODEL**-0.5)


def weights(*repeats: int) -> Tensors:
    return {
        "wq": weight(MODEL, *repeats, HEADS, HEAD_SIZE),
        "wk": weight(MODEL, HEADS, HEAD_SIZE),
        "wv": weight(MODEL, HEADS, HEAD_SIZE),
        "wo": weight(HEADS, HEAD_SIZE, MODEL),
    }


def with_biases(weights: Tensors) -> Tensors:
    biases = {f"b{name}": weight(*weights[f"w{name}"].shape[1:]) for name in "qkv"}
    return weights | biases | {"bo": weight(MODEL)}


def layer(tokens: int, *names: str, repeats: tuple[int, ...] = (), **more: Array) -> Tensors:
    sequences = {name: normal(1, tokens, MODEL) for name in names}
    return with_biases(weights(*repeats)) | sequences | more


def combiner(*tokens: int) -> Tensors:
    return weights() | {"x": normal(1, *tokens, MODEL)}


def row_key_weights() -> Tensors:
    return {
        "w_row": weight(HEADS, HEAD_SIZE, MODEL),
        "w_row_key": weight(MODEL, HEADS, HEAD_SIZE),
        "ln_scale": 1 + weight(MODEL),
        "ln_bias": weight(MODEL),
    }


# Compiling FlexAttention takes seconds, and pays only where it can skip blocks or fuse a change.
WITH_FLEX = (*CORE_PEERS, "flex")

# What hand-written kernels are written for.
STANDARD = {
    "dense": Case("dense", lambda: qkv(4, 12, 12, 512, 512, 64)),
    "dense_bf16": Case("dense", lambda: qkv(4, 12, 12, 512, 512, 64, BF16)),
    "vit": Case("dense", lambda: qkv(8, 12, 12, 197, 197, 64)),
    "causal_gqa": Case("causal", lambda: qkv(1, 16, 4, 2048, 2048, 128)),
    "causal_gqa_bf16": Case("causal", lambda: qkv(1, 16, 4, 2048, 2048, 128, BF16)),
    "window": Case("window", lambda: window(4096), WITH_FLEX),
    "decode": Case("dense", lambda: qkv(4, 32, 8, 1, 8192, 128)),
    "decode_bf16": Case("dense", lambda: qkv(4, 32, 8, 1, 8192, 128, BF16)),
    "paged": Case("paged", lambda: paged(4, 32, 8, 8192, 128)),
    "paged_bf16": Case("paged", lambda: paged(4, 32, 8, 8192, 128, BF16)),
}

VARIANTS = {
    "tiny": Case("dense", lambda: qkv(1, 4, 4, 32, 32, 32)),
    "document": Case(
        "document", lambda: documents(700, 130, 1200, 66, 400, 900, 250, 450), WITH_FLEX
    ),
    "alibi": Case(
        "alibi",
        lambda: qkv(1, 8, 8, 2048, 2048, 64) | {"slope": 2 ** -np.arange(1, 9, dtype=np.float32)},
        WITH_FLEX,
    ),
    "softcap": Case(
        "softcap",
        lambda: qkv(1, 8, 8, 2048, 2048, 64) | {"cap": np.array(50, np.float32)},
        WITH_FLEX,
    ),
    "padded": Case(
        "padded",
        lambda: qkv(8, 12, 12, 256, 256, 64) | {"length": ints(range(27, 256, 32))},
        WITH_FLEX,
    ),
}

EXTRAS = {
    "projection": Case(
        "projection", lambda: {"x": normal(2048, 256), "w": weight(256, 256)}, ("matmul",)
    ),
    "one_token": Case(
        "projection", lambda: {"x": normal(1, 4096), "w": weight(4096, 4096)}, ("matmul",)
    ),
    "causal": Case("causal", lambda: qkv(1, 8, 8, 2048, 2048, 64)),
    "causal_as_tensor": Case(
        "masked", lambda: qkv(1, 8, 8, 2048, 2048, 64) | {"mask": triangle(2048)}, WITH_FLEX
    ),
}

LAYER_INPUTS: dict[str, Callable[[], Tensors]] = {
    "haiku_mha": lambda: layer(2048, "query", "key", "value", mask=triangle(2048)),
    "flax_mha": lambda: layer(2048, "xq", "xkv", mask=triangle(2048)),
    "key_mask": lambda: layer(2048, "xq", "xkv", mask_k=np.arange(2048)[None] < 1500),
    "multi_repeat": lambda: layer(1024, "xq", "xkv", repeats=(4,), mask=triangle(1024, rank=5)),
    "toeplitz": lambda: layer(0, x=normal(2, 1 + 32 * 32, MODEL), table=normal(HEADS, 64, 64)),
    "combiner_fixed": lambda: combiner(64, 64),
    "combiner_axial_rowmajor": lambda: combiner(64, 64) | row_key_weights(),
    "combiner_axial_mixture": lambda: combiner(64, 64),
    "combiner_logsparse": lambda: combiner(4096),
}
LAYERS = {name: Case(name, inputs, ("jax",)) for name, inputs in LAYER_INPUTS.items()}


def training(example: str, peer: str, inputs: Callable[[], Tensors]) -> Case:
    """A case that has `d_out` is timed with its gradients."""

    def with_gradient() -> Tensors:
        tensors = inputs()
        *tokens, width = next(tensors[x] for x in ("q", "xq", "x") if x in tensors).shape
        repeats = tensors["bq"].shape[:-2] if "bq" in tensors else ()
        return tensors | {"d_out": normal(*tokens, *repeats, width)}

    return Case(example, with_gradient, (peer,))


def train_core(example: str, **more: Array) -> Case:
    return training(example, "sdpa", lambda: qkv(2, 8, 8, 1024, 1024, 64) | more)


TRAINING = {
    "train_causal": train_core("causal"),
    "train_dropout": train_core("dropout", rate=np.array(0.1, np.float32), seed=np.array(1)),
    "train_rel_bias": train_core("rel_bias", table=normal(8, 2047)),
}

LAYER_GRADIENTS = {
    f"d_{name}": training(name, "jax", inputs)
    for name, inputs in LAYER_INPUTS.items()
    if name != "haiku_mha"
}


def self_attention(tokens: int, **shapes: tuple[int, ...]) -> Tensors:
    """Eight heads of 64, and parameters small enough to keep the scores near 1."""
    parameters = {name: normal(*shape) / np.float32(4) for name, shape in shapes.items()}
    return qkv(1, 8, 8, tokens, tokens, 64) | parameters


def graph(nodes: int, kinds: int) -> Tensors:
    return self_attention(nodes, table=(8, 4, kinds)) | {
        "path": rng.integers(kinds, size=(1, nodes, nodes, 4), dtype=np.int32),
        "length": rng.integers(5, size=(1, nodes, nodes), dtype=np.int32),
    }


def embeddings(count: int, size: int) -> Array:
    """Each has a length near 1."""
    return normal(count, size) * np.float32(size**-0.5)


def vocabulary(tokens: int, words: int, size: int) -> Tensors:
    labels = rng.integers(words, size=tokens)
    return {"x": normal(tokens, size), "w": embeddings(words, size), "labels": labels}


def pairs(count: int, size: int) -> Tensors:
    scale = np.array(1 / 0.07, np.float32)
    return {"x": embeddings(count, size), "y": embeddings(count, size), "scale": scale}


RESEARCH_INPUTS: dict[str, Callable[[], Tensors]] = {
    "stick_breaking": lambda: self_attention(2048),
    "cope": lambda: self_attention(2048, embeddings=(64, 64)),
    "talking_heads": lambda: self_attention(2048, mix_scores=(8, 8), mix_weights=(8, 8)),
    "multi_token": lambda: self_attention(1024, taps=(8, 3, 5)),
    "transformer_xl": lambda: self_attention(
        2048, distances=(8, 2048, 64), content_bias=(8, 1, 64), distance_bias=(8, 1, 64)
    ),
    "shaw": lambda: self_attention(2048, rel_k=(33, 64), rel_v=(33, 64)),
    "l2_direct": lambda: self_attention(1024),
    "sparsemax": lambda: self_attention(2048),
    "graphormer_edge": lambda: graph(2048, kinds=6),
    "linear_ce": lambda: vocabulary(1024, 50257, 768),
    "infonce": lambda: pairs(4096, 512),
}


def research(name: str, with_gradient: bool) -> Case:
    def inputs() -> Tensors:
        tensors = RESEARCH_INPUTS[name]()
        like_out = next(tensors[x] for x in ("v", "labels", "scale") if x in tensors)
        return tensors | ({"d_out": normal(*like_out.shape)} if with_gradient else {})

    return Case(f"research/{name}", inputs, ("eager", "inductor"))


SUITES = {
    "standard": STANDARD,
    "other_cores": VARIANTS | TRAINING,
    "extras": EXTRAS,
    "layers": LAYERS,
    "layer_gradients": LAYER_GRADIENTS,
    "research": {name: research(name, False) for name in RESEARCH_INPUTS},
    "research_gradients": {f"d_{name}": research(name, True) for name in RESEARCH_INPUTS},
}
