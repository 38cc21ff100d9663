"""Writes tensor files for scale.mlir, good and bad, into a new folder."""

import json
import shutil
import struct
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save, save_file

folder = Path(sys.argv[1])
shutil.rmtree(folder, ignore_errors=True)
folder.mkdir()

x = np.arange(6, dtype=np.float32).reshape(2, 3)
w = np.array([1, 2, 3], np.float32)
rest = {"by": np.array(0.5, np.float32), "shift": np.array(1)}
good = {"x": x, "w": w} | rest
out = x * w / 2 + 1


def changed(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


for name, tensors in {
    "good": good | {"unused": np.zeros(2, np.uint16)},
    "only_x": {"x": x},
    "all_but_x": {"w": w} | rest,
    "bf16": good | {"x": x.astype(ml_dtypes.bfloat16)},
    "misspelt": {"x": x, "W": w} | rest,
    "misshapen": good | {"w": w[:2]},
    "wrong_rank": good | {"w": x},
    "mistyped": good | {"w": w.astype(np.int32)},
    "unsupported": good | {"w": w.astype(np.complex64)},
    "out": {"out": out},
    "out_wrong": {"out": changed(out, (1, 2), 8.51)},
    "out_misshapen": {"out": out.T.copy()},
    "nan": good | {"x": changed(x, (0, 0), np.nan)},
    "out_nan": {"out": changed(out, (0, 0), np.nan)},
    "out_inf": {"out": changed(out, (0, 0), np.inf)},
    "fill": good | {"x": changed(x, (0, 0), -2e30)},
    "out_fill": {"out": changed(out, (0, 0), -1.000001e30)},
    "out_fill_wrong": {"out": changed(changed(out, (0, 0), -1e30), (1, 0), 0)},
}.items():
    save_file(tensors, folder / name, metadata={"note": '"' + "[" * 100})


def forged(header):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + bytes(64)


def entry(shape, begin, end):
    return {"dtype": "F32", "shape": shape, "data_offsets": [begin, end]}


for name, content in {
    "empty": b"",
    "cut_header": save(good)[:20],
    "cut_data": save(good)[:-1],
    "text": b"these are not tensors",
    "not_json": forged("{"),
    "deep": forged("[" * 100_000),
    "no_shape": forged({"x": {"dtype": "F32", "data_offsets": [0, 4]}}),
    "float_shape": forged({"x": entry([2.0**63], 0, 4)}),
    "backwards": forged({"x": entry([1], 4, 0)}),
    "overlapping": forged({"x": entry([2], 0, 8), "w": entry([2], 4, 12)}),
    "oversized": forged({"x": entry([100, 100], 0, 8)}),
    "overflowing": forged({"x": entry([2**40, 2**40], 0, 0)}),
}.items():
    (folder / name).write_bytes(content)
