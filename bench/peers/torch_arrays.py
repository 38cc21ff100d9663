"""NumPy's arrays as PyTorch's tensors, and back."""

import numpy as np
import torch

from tensors import BF16, Array


def to_torch(array: Array) -> torch.Tensor:
    if array.dtype == BF16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(tensor: torch.Tensor) -> Array:
    return np.asarray(tensor.float())
