import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors.flax
from common import (
    APPEND,
    assert_attn_run_reads,
    assert_close,
    causal_attention,
    example,
    normal,
    qkv,
)
from flax import linen, nnx

import attn
from attn.flax import dot_product_attention

causal = example("causal")


def reference(q, k, v):
    return causal_attention(jnp, q, k, v)


def loss(function):
    return lambda *inputs: jnp.sin(function(*inputs)).sum()


def assert_trees_close(actual, expected, tolerance=1e-4):
    jax.tree.map(lambda a, b: assert_close(a, b, tolerance), actual, expected)


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: f,
        lambda f: jax.jit(jax.grad(loss(f), (0, 1, 2))),
        lambda f: jax.jit(jax.grad(loss(jax.checkpoint(f)), 1)),
        lambda f: lambda q, k, v: jax.vmap(f, (1, None, None))(jnp.stack([q, -q], 1), k, v),
        lambda f: jax.jit(
            lambda q, k, v: jax.vmap(jax.grad(loss(f), 1), (0, None, None))(
                jnp.stack([q, -q]), k, v
            )
        ),
        lambda f: jax.jit(
            lambda q, k, v: jax.grad(loss(jax.vmap(f, (0, None, None))), 1)(
                jnp.stack([q, -q]), k, v
            )
        ),
        lambda f: jax.jit(jax.grad(loss(jax.grad(loss(f))), (0, 1, 2))),
    ],
    ids=["eager", "grad", "checkpoint", "vmap", "vmap of grad", "grad of vmap", "second order"],
)
def test_transforms(transform):
    inputs = [jnp.asarray(x) for x in qkv()]
    out = transform(causal)(*inputs)
    assert all(isinstance(x, jax.Array) for x in jax.tree.leaves(out))
    assert_trees_close(out, transform(reference)(*inputs))


def test_bf16_and_traced_scalars():
    window, inputs = example("window"), [jnp.asarray(x, jnp.bfloat16) for x in qkv()]
    out = jax.jit(window)(*inputs, width=5)
    assert out.dtype == jnp.bfloat16
    assert np.array_equal(out, window(*map(np.asarray, inputs), 5))


def test_a_donated_cache_is_updated_in_place():
    cache, k = jnp.zeros((5, 3)), normal(2, 3)
    address = cache.unsafe_buffer_pointer()
    results = jax.jit(attn.compile(APPEND), donate_argnums=0)(cache, k, 1)
    assert results.new_cache.unsafe_buffer_pointer() == address
    assert np.array_equal(results.new_cache[1:3], k) and results.next == 3


def test_an_input_that_is_not_donated_stays():
    cache = jnp.zeros((5, 3))
    assert attn.compile(APPEND)(cache, normal(2, 3), 1).new_cache.any() and not cache.any()


def test_errors():
    q, k, v = map(jnp.asarray, qkv())
    with pytest.raises(attn.Error, match="k has T = 23 but v has T = 22"):
        jax.jit(causal)(q, k, v[:, :, 1:])
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="out of range"):
        attn.compile(APPEND)(jnp.zeros((5, 3)), normal(2, 3), 4).new_cache.block_until_ready()


def layers(**options):
    return [
        linen.MultiHeadDotProductAttention(4, attention_fn=function, **options)
        for function in (dot_product_attention, linen.dot_product_attention)
    ]


@pytest.mark.parametrize("batch", [(), (2,), (2, 3)])
def test_linen_with_padding_and_dropout(batch):
    x, valid = normal(*batch, 19, 64), normal(*batch, 19) > -0.5
    mask = linen.make_attention_mask(valid, valid)
    ours, theirs = layers(dropout_rate=0.25, deterministic=False)
    key = jax.random.key(0)
    weights = jax.jit(theirs.init)(key, x)

    def run(layer):
        apply = loss(lambda w: layer.apply(w, x, mask=mask, dropout_rng=key))
        return jax.jit(jax.value_and_grad(apply))(weights)

    assert_trees_close(run(ours), run(theirs))


def test_bias():
    inputs = [normal(2, 19, 4, 16, seed=i) for i in range(3)] + [normal(4, 1, 19)]
    ours, theirs = (
        jax.jit(jax.value_and_grad(loss(function), 3))(*inputs)
        for function in (dot_product_attention, linen.dot_product_attention)
    )
    assert_trees_close(ours, theirs)


def test_dropout_of_each_head():
    q, v = jnp.zeros((2, 64, 4, 16)), jnp.broadcast_to(jnp.eye(64)[:, None], (2, 64, 4, 64))
    first, second = (
        dot_product_attention(
            q, q, v, broadcast_dropout=False, dropout_rng=jax.random.key(i), dropout_rate=0.25
        )
        for i in range(2)
    )
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert first.max() == pytest.approx(1 / 64 / 0.75)
    assert (first != second).any() and (first[:, :, 0] != first[:, :, 1]).any()


def test_linen_decodes():
    x, (ours, _), (_, whole) = normal(2, 12, 64), layers(decode=True), layers()
    variables = jax.jit(ours.init)(jax.random.key(0), x)

    def step(cache, token):
        out, new = ours.apply(variables | cache, token[:, None], mutable="cache")
        return new, out[:, 0]

    _, steps = jax.lax.scan(step, {"cache": variables["cache"]}, x.swapaxes(0, 1))
    expected = whole.apply(variables, x, mask=linen.make_causal_mask(x[..., 0]))
    assert_close(steps.swapaxes(0, 1), expected)


def test_nnx():
    ours, theirs = (
        nnx.MultiHeadAttention(4, 64, attention_fn=function, decode=False, rngs=nnx.Rngs(0))
        for function in (dot_product_attention, nnx.dot_product_attention)
    )
    x = normal(2, 19, 64)
    assert_close(ours(x, is_causal=True), theirs(x, is_causal=True))


def train(attention):
    """The losses of a model with dropout that learns to repeat the token before last."""

    class Model(linen.Module):
        @linen.compact
        def __call__(self, tokens):
            x = linen.Embed(16, 64)(tokens) + linen.Embed(24, 64)(jnp.arange(24))
            x += linen.MultiHeadDotProductAttention(
                4, attention_fn=attention, dropout_rate=0.1, deterministic=False
            )(linen.LayerNorm()(x), mask=linen.make_causal_mask(tokens))
            logits = linen.Dense(16)(x)[:, 2:]
            return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, :-2]).mean()

    model, optimizer = Model(), optax.adam(1e-2)

    def step(state, key):
        weights, moments = state
        tokens = jax.random.randint(key, (8, 24), 0, 16)
        value, gradients = jax.value_and_grad(model.apply)(weights, tokens, rngs={"dropout": key})
        updates, moments = optimizer.update(gradients, moments)
        return (optax.apply_updates(weights, updates), moments), value

    key = jax.random.key(0)
    weights = jax.jit(model.init)(key, jnp.zeros((8, 24), int))
    return jax.lax.scan(step, (weights, optimizer.init(weights)), jax.random.split(key, 60))[1]


def test_training_follows_the_same_curve():
    ours, theirs = train(dot_product_attention), train(linen.dot_product_attention)
    print(f"loss {ours[0]:.3f} to {ours[-1]:.3f}, at most {abs(ours - theirs).max():.1e} apart")
    assert ours[-1] < ours[0] / 2
    assert_close(ours, theirs, 1e-3)


@pytest.mark.parametrize("cap", [jnp.int32(30), jnp.uint32(30), jnp.bfloat16(30)])
def test_attn_run_reads_what_jax_saves(tmp_path, cap):
    inputs = dict(zip("qkv", map(jnp.asarray, qkv()), strict=True), cap=cap)
    others = {"key": jax.random.PRNGKey(0), "empty": jnp.zeros((0,), bool)}
    safetensors.flax.save_file(inputs | others, tmp_path / "inputs", metadata={"format": "flax"})
    assert_attn_run_reads(tmp_path / "inputs")
