"""f64 arrays of each library are computed in f64."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from common import assert_close, causal_attention, example, qkv
from flax import linen
from jax.test_util import check_grads
from jax_common import assert_matches, loss

import attn
from attn.flax import dot_product_attention
from attn.torch import scaled_dot_product_attention

CAUSAL = example("causal")
SCALE = attn.compile("""attn.graph @scale(%x: float[T], %by: f32) -> (out) {
  %out = attn.map "t" (%x * %by)
  attn.return %out
}""")


def doubles(*shapes):
    normal = np.random.default_rng(0).standard_normal
    return [normal(shape) for shape in shapes]


def learned(*shapes):
    return [torch.tensor(x, requires_grad=True) for x in doubles(*shapes)]


def test_numpy():
    inputs = doubles(*(x.shape for x in qkv()))
    out = CAUSAL(*inputs)
    assert out.dtype == np.float64
    assert_close(out, causal_attention(np, *inputs), 1e-14)


def test_a_number_keeps_its_digits_and_decides_nothing():
    assert SCALE(np.ones(1), 0.1).item() == 0.1
    assert SCALE(np.ones(1, np.float32), 0.1).dtype == np.float32
    ones = torch.ones(1, 1, dtype=torch.float64)
    assert SCALE(ones[0], 0.1).item() == 0.1
    assert torch.vmap(lambda x: SCALE(x, 0.1))(ones).item() == 0.1
    with jax.enable_x64(True):
        assert SCALE(jnp.ones(1), 0.1).item() == 0.1
        assert SCALE(jnp.ones(1, jnp.float32), 0.1).dtype == jnp.float32


def test_gradcheck():
    inputs = learned((1, 2, 3, 3), (1, 1, 4, 3), (1, 1, 4, 3))
    assert torch.autograd.gradcheck(CAUSAL, inputs)
    assert torch.autograd.gradgradcheck(CAUSAL, inputs)


@pytest.mark.filterwarnings("ignore:.*is stored whole")
def test_sdpa_matches_pytorch():
    shapes = (2, 3, 40, 12), (2, 3, 50, 12), (2, 3, 50, 12), (2, 3, 40, 50)
    found = []
    for attention in (scaled_dot_product_attention, torch._C._nn.scaled_dot_product_attention):
        inputs = learned(*shapes)
        out = attention(*inputs)
        found.append([out, *torch.autograd.grad(out.sin().sum(), inputs)])
    for ours, theirs in zip(*found, strict=True):
        assert ours.dtype == torch.float64
        assert_close(ours, theirs, 1e-14)


def test_gradcheck_of_sdpa_with_dropout_and_a_learned_scale():
    def attend(q, k, v, scale):
        torch.manual_seed(0)
        return scaled_dot_product_attention(q, k, v, dropout_p=0.3, is_causal=True, scale=scale)

    assert torch.autograd.gradcheck(attend, learned(*[(1, 1, 4, 3)] * 3, ()))


def test_jax():
    with jax.enable_x64(True):
        inputs = tuple(map(jnp.asarray, doubles((1, 2, 3, 3), (1, 1, 4, 3), (1, 1, 4, 3))))
        check_grads(CAUSAL, inputs, order=1, atol=1e-7, rtol=1e-7, eps=1e-5)


@pytest.mark.parametrize("options", [{}, {"dropout_rate": 0.3, "dropout_rng": jax.random.key(0)}])
def test_flax(options):
    with jax.enable_x64(True):
        inputs = doubles((2, 5, 3, 6), (2, 7, 3, 6), (2, 7, 3, 6), (3, 5, 7))
        found, expected = (
            jax.jit(jax.grad(loss(functools.partial(f, **options)), (0, 1, 2, 3)))(*inputs)
            for f in (dot_product_attention, linen.dot_product_attention)
        )
        assert_matches(found, expected, 1e-13)


def test_an_f64_bias_leaves_flax_attention_in_f32():
    q, bias = doubles((5, 3, 6), (5, 5))
    with jax.enable_x64(True):
        program = jax.make_jaxpr(dot_product_attention)(*[np.float32(q)] * 3, bias)
    (call,) = [step for step in program.eqns if step.params.get("name") == "_attend"]
    assert {x.aval.dtype for x in call.invars} == {np.dtype(np.float32)}
