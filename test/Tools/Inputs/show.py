"""Prints a tensor file as the safetensors library reads it."""

import sys

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
from safetensors.numpy import load_file

for name, tensor in sorted(load_file(sys.argv[1]).items()):
    print(name, tensor.dtype, tensor.astype(float).tolist())
