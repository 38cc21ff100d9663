"""Compares what attn-run gives with what it should."""

import numpy as np
from ml_dtypes import bfloat16

from harness import formulas
from harness.tool import run

TARGETS = ["cpu", "reference"]
TOLERANCES = {np.dtype(np.float32): 2e-5, np.dtype(np.float16): 3e-3, np.dtype(bfloat16): 2e-2}
TOLERANCES[np.dtype(np.float64)] = 2e-13


def narrow(inputs, dtype=np.float32):
    """Rounds the f64 inputs to a type that a spec's `float` may have."""
    arrays = {name: np.asarray(x) for name, x in inputs.items()}
    return {name: x.astype(dtype) if x.dtype == np.float64 else x for name, x in arrays.items()}


def formula(name, inputs):
    """The results that an example should give."""
    wide = {key: x.astype(np.float64) if x.dtype in TOLERANCES else x for key, x in inputs.items()}
    with np.errstate(all="ignore"):
        results = getattr(formulas, name)(**wide)
    return results if isinstance(results, dict) else {"out": results}


def assert_close(results, expected, slack=1):
    """NaNs and infinities must be the same, and the rest close for its type and scale."""
    assert results.keys() == expected.keys(), f"the results are {list(results)}"
    for name, got in results.items():
        want = np.asarray(expected[name], np.float64)
        assert got.shape == want.shape, f"{name} is {got.shape}, not {want.shape}"
        scale = np.abs(want[np.isfinite(want)]).max(initial=0)
        bound = slack * scale * TOLERANCES.get(got.dtype, 0)
        np.testing.assert_allclose(got.astype(np.float64), want, rtol=0, atol=bound, err_msg=name)


def assert_gives(spec, inputs, expected, targets=TARGETS, slack=1):
    for target in targets:
        try:
            assert_close(run(spec, inputs, "--target", target), expected, slack)
        except AssertionError as error:
            raise AssertionError(f"with --target {target}: {error}") from None


def assert_follows_formula(name, inputs, dtype=np.float32, **options):
    inputs = narrow(inputs, dtype)
    assert_gives(name, inputs, formula(name, inputs), **options)
