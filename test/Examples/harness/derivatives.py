"""Checks derivatives against finite differences, and against each other."""

import subprocess

import numpy as np

from harness.tool import EXAMPLES, report, run

REFERENCE = ["--target", "reference"]
# The interpreter works in f64 but may give f32, so a small step shows more rounding. A large one
# is likelier to cross a kink, such as a change of maximum.
STEPS = [2e-4, 2e-5]


def derive(spec, *passes):
    """The text of a spec after some passes of attn-opt."""
    text = EXAMPLES[spec].read_text() if spec in EXAMPLES else spec
    return subprocess.check_output(["attn-opt", *passes], input=text, text=True)


def floats(tensors):
    arrays = {name: np.asarray(x) for name, x in tensors.items()}
    return {name: x for name, x in arrays.items() if x.dtype.kind not in "biu"}


def made_up(tensors, prefix, seed=0):
    """A random tensor for each float one, with `prefix` before its name."""
    random = np.random.default_rng(seed)
    return {
        prefix + name: np.asarray(random.standard_normal(x.shape), x.dtype)
        for name, x in floats(tensors).items()
    }


def with_cotangents(spec, inputs, prefix="d_"):
    return inputs | made_up(run(spec, inputs, *REFERENCE), prefix)


def inner(left, right):
    """The sum of the finite products, and the size that such a sum should have."""
    with np.errstate(invalid="ignore"):
        products = np.asarray(left, np.float64) * np.asarray(right, np.float64)
    products = products[np.isfinite(products)]
    return np.array([products.sum(), np.linalg.norm(products)])


def differences(spec, inputs, directions, step):
    """How fast the float results change as some inputs move, in the interpreter."""

    def move(by):
        moved = {name: np.float64(inputs[name]) + by * x for name, x in directions.items()}
        return floats(run(spec, inputs | moved, *REFERENCE))

    ahead, behind = move(step), move(-step)
    with np.errstate(invalid="ignore"):
        return {name: (np.float64(ahead[name]) - behind[name]) / (2 * step) for name in ahead}


def assert_gradients_match_differences(spec, inputs, prefix="d_"):
    """Along a random direction of each float input in turn. Gives the inputs with cotangents."""
    call = with_cotangents(spec, inputs, prefix)
    gradients = run(derive(spec, "--attn-gradient"), call, *REFERENCE)
    # Some are zero by cancellation, such as that of a bias on the keys.
    noise = 1e-9 * max(np.linalg.norm(gradients[prefix + name]) for name in floats(inputs))
    for name, direction in made_up(inputs, "", seed=1).items():
        gradient = gradients[prefix + name]
        assert gradient.shape == direction.shape, f"{prefix}{name} is {gradient.shape}"
        assert np.isfinite(gradient).all(), f"{prefix}{name} is not finite"
        direction = np.where(np.isfinite(inputs[name]), np.float64(direction), 0)
        got, _ = inner(gradient, direction)
        for step in STEPS:
            changes = differences(spec, inputs, {name: direction}, step)
            wanted, size = sum(inner(call[prefix + result], x) for result, x in changes.items())
            if abs(got - wanted) <= 3e-3 * size + noise:
                break
        else:
            raise AssertionError(f"{prefix}{name} gives {got}, not {wanted}")
    return call


def assert_tangents_match_gradients(spec, inputs, tolerance=1e-5):
    """Both modes give the same d_out · J · t_in. Gives the inputs with tangents."""
    backward, forward = with_cotangents(spec, inputs), inputs | made_up(inputs, "t_", seed=1)
    gradients = run(derive(spec, "--attn-gradient"), backward, *REFERENCE)
    tangents = run(derive(spec, "--attn-tangent"), forward, *REFERENCE)
    wanted, size = sum(inner(gradients["d_" + x], forward["t_" + x]) for x in floats(inputs))
    results = [name[2:] for name in tangents if name.startswith("t_")]
    got, other = sum(inner(backward["d_" + y], tangents["t_" + y]) for y in results)
    assert abs(got - wanted) <= tolerance * max(size, other), f"{got} is not {wanted}"
    return forward


def assert_compiles_to_the_reference(spec, inputs, *flags):
    """The call must also store nothing that the compiler would warn of."""
    assert ": ok" in report(spec, inputs, "--check", "--tolerance", "1e-4", *flags)
