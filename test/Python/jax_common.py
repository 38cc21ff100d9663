import functools

import jax
import jax.numpy as jnp
import numpy as np

# Every test file imports this before it uses JAX, after which the number would be fixed.
jax.config.update("jax_num_cpu_devices", 4)
# Most of these tests' time goes to compiling the originals, which then run only on tiny arrays.
jax.config.update("jax_disable_most_optimizations", True)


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


def two(x):
    return jnp.stack([x, -x / 2])


def of_gains(f):
    """`f` of two numbers, so that its Jacobian is small."""
    return lambda gains, q, k, v: f(q * gains[0], k, v * gains[1])


def linearize(f):
    """Uses the linear function in both directions."""

    def run(*inputs):
        out, push = jax.linearize(f, *inputs)
        return push(*inputs), jax.linear_transpose(push, *inputs)(out)

    return run


def transpose(f):
    """Attention is linear in its values."""
    return lambda q, k, v: jax.linear_transpose(functools.partial(f, q, k), v)(q)


def scan(f):
    return lambda q, k, v: jax.lax.scan(lambda x, k: (f(x, k, v), None), q, two(k))[0]


def jvp(f):
    return lambda *inputs: jax.jvp(f, inputs, tuple(map(jnp.cos, inputs)))[1]


def grad(f):
    return jax.grad(loss(f), (0, 1, 2))


def vmap(f):
    return lambda q, k, v: jax.vmap(f, (1, None, None))(two(q).swapaxes(0, 1), k, v)


def compose(*transforms):
    return lambda f: jax.jit(functools.reduce(lambda f, each: each(f), transforms[::-1], f))


def at_ones(f):
    return functools.partial(f, jnp.ones(2))


# Each takes a function of q, k and v to another.
TRANSFORMS = {
    "eager": lambda f: f,
    "grad": compose(grad),
    "checkpoint": compose(grad, jax.checkpoint),
    "scan": compose(grad, scan),
    "vmap": vmap,
    "vmap of grad": compose(vmap, grad),
    "grad of vmap": compose(grad, vmap),
    "jvp": compose(jvp),
    "grad of jvp": compose(jax.grad, loss, jvp),
    "second order": compose(grad, jax.grad, loss),
    "linearize": compose(linearize),
    "transpose": compose(transpose),
    "jacfwd": compose(at_ones, jax.jacfwd, of_gains),
    "hessian": compose(at_ones, jax.hessian, loss, of_gains),
}
