import jax
import jax.numpy as jnp
import numpy as np


def assert_matches(actual, expected, tolerance=1e-4, scale=None):
    """Trees of arrays of the same types and shapes, with errors relative to each expected array's
    largest element. Give a `scale` for one that is small only by cancellation."""

    def compare(path, a, b):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), path
        a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
        bound = tolerance * (abs(b).max(initial=0) if scale is None else scale)
        assert abs(a - b).max(initial=0) <= bound, path

    jax.tree.map_with_path(compare, actual, expected)


def loss(function):
    return lambda *inputs: jnp.sin(function(*inputs)).sum()
