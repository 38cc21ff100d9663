"""Measures attention's error against f64, for attn and for PyTorch's SDPA on the CPU."""

import argparse
import itertools
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import tensors
from process import EXAMPLES, Tools
from tensors import Array, Tensors

HEAD_SIZE = 64
KEYS = [2**7, 2**10, 2**13, 2**16, 2**20]
QUERIES = [1, 64]
# Errors cancel in a sum of values around 0, and add up in one of values around 1.
MEANS = [0, 1]
TORCH_TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


def draw(keys: int) -> Tensors:
    """Short sequences come in batches, so that one query too has many errors to show."""
    batch = min(max(2**19 // keys, 1), 64)
    lengths = {"q": max(QUERIES), "k": keys, "v": keys}
    normal = np.random.default_rng(keys).standard_normal
    return {name: normal((batch, 1, n, HEAD_SIZE), np.float32) for name, n in lengths.items()}


def attend_in_f64(inputs: Tensors) -> Array:
    """Normal scores are small, so their exponentials need no shift."""
    q = inputs["q"].astype(np.float64) / math.sqrt(HEAD_SIZE)
    sums, totals, step = np.zeros_like(q), np.zeros_like(q[..., :1]), 2048
    for start in range(0, inputs["k"].shape[2], step):
        k, v = (inputs[name][:, :, start : start + step].astype(np.float64) for name in "kv")
        weights = np.exp(q @ k.swapaxes(2, 3))
        sums += weights @ v
        totals += weights.sum(3, keepdims=True)
    return np.asarray(sums / totals)


def attend_in_torch(inputs: Tensors, type_name: str) -> Array:
    q, k, v = (
        torch.from_numpy(inputs[name].view(np.uint8)).view(TORCH_TYPES[type_name]) for name in "qkv"
    )
    return np.asarray(torch.nn.functional.scaled_dot_product_attention(q, k, v).double())


def find_error(got: Array, expected: Array) -> float:
    return float(np.abs(got.astype(np.float64) - expected).max() / np.abs(expected).max())


def measure(tools: Tools, folder: Path, inputs: Tensors, type_name: str) -> dict[int, str]:
    """A cell of the table for each number of queries."""
    tensors.save({name: inputs[name] for name in "kv"}, folder / "kv")
    exact, cells = attend_in_f64(inputs), {}
    for queries in QUERIES:
        q, expected = inputs["q"][:, :, :queries].copy(), exact[:, :, :queries]
        tensors.save({"q": q}, folder / "q")
        files = ["--inputs", folder / "q", "--inputs", folder / "kv", "--outputs", folder / "out"]
        tools.run("dense", *files)
        ours = find_error(tensors.load(folder / "out")["out"], expected)
        theirs = find_error(attend_in_torch(inputs | {"q": q}, type_name), expected)
        cells[queries] = f"{ours:.1e} / {theirs:.1e}".replace("e-0", "e-")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=EXAMPLES.parent / "build" / "bin")
    parser.add_argument("--keys", type=int, nargs="+", default=KEYS)
    parser.add_argument("--floats", nargs="+", choices=TORCH_TYPES, default=list(TORCH_TYPES))
    arguments = parser.parse_args()

    tools = Tools(arguments.bin, seconds=0)
    rows: dict[tuple[str, int, int], list[str]] = {}
    with TemporaryDirectory() as folder:
        for drawn in map(draw, arguments.keys):
            for type_name, mean in itertools.product(arguments.floats, MEANS):
                shifted = drawn | {"v": drawn["v"] + mean}
                dtype = tensors.FLOATS[type_name]
                inputs = {name: x.astype(dtype, copy=False) for name, x in shifted.items()}
                for queries, cell in measure(tools, Path(folder), inputs, type_name).items():
                    rows.setdefault((type_name, mean, queries), []).append(cell)

    print(f"Each cell is attn's error / that of PyTorch {torch.__version__}.\n")
    print("| type | mean of v | queries |", *(f"{keys:,} keys |" for keys in arguments.keys))
    print("|---|--:|--:|" + "--:|" * len(arguments.keys))
    for labels, cells in rows.items():
        print("|", *(f"{text} |" for text in (*labels, *cells)))


if __name__ == "__main__":
    main()
