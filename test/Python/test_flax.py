"""attn.flax in Flax's layers, under JAX's transforms, and with unusual arguments."""

import functools
import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from common import normal
from flax import linen, nnx
from jax_common import TRANSFORMS, assert_matches, loss

import attn
from attn import _jax_call
from attn.flax import dot_product_attention

BOTH = dot_product_attention, linen.dot_product_attention
Q, K, V = (normal(2, length, 3, 8, seed=i) for i, length in enumerate((5, 7, 7)))
KEY = jax.random.key(0)


def compare(*inputs, original=linen.dot_product_attention, tolerance=2e-5, **arguments):
    found, expected = (
        jax.jit(functools.partial(f, *inputs, **arguments))()
        for f in (dot_product_attention, original)
    )
    assert_matches(found, expected, tolerance)


@pytest.mark.parametrize("name", ["linearize", "jacfwd", "hessian", "vmap of grad"])
def test_transforms(name):
    arguments = {"bias": normal(3, 1, 7), "mask": np.tri(5, 7, -1)}
    found, expected = (TRANSFORMS[name](functools.partial(f, **arguments))(Q, K, V) for f in BOTH)
    assert_matches(found, expected)


def test_export_with_open_sizes():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, t, 3, 8"), jnp.float32)
    ours, theirs = (jax.jit(lambda x, f=f: f(x, x, x, mask=jnp.tri(x.shape[1]))) for f in BOTH)
    checks = [jax.export.DisabledSafetyCheck.custom_call("attn")]
    exported = jax.export.export(ours, disabled_checks=checks)(shape)
    assert_matches([exported.call(x) for x in (Q, K)], [theirs(x) for x in (Q, K)], 2e-5)


@pytest.mark.parametrize("library", [linen, nnx])
def test_every_argument_is_taken(library):
    ours, theirs = (
        list(inspect.signature(f).parameters)
        for f in (dot_product_attention, library.dot_product_attention)
    )
    assert set(theirs) <= set(ours) and theirs[:12] == ours[:12]


def test_arguments_by_position():
    def promote(arrays, dtype):
        return [x * 2 for x in arrays]

    shared = None, None, True, KEY, 0.5, False, None, None, None
    compare(Q, K, V, *shared, promote, True, original=nnx.dot_product_attention)
    compare(*(x.astype(jnp.bfloat16) for x in (Q, K, V)), *shared, True, tolerance=2e-2)


@pytest.mark.parametrize(
    "inputs",
    [
        (Q, K, V, 0.5, False),
        (Q, K, V, np.arange(7)),
        (Q[:1, :1], K[:1], V[:1], normal(4, 2, 1, 5, 7)),
        (Q, K, V[..., :3]),
        tuple((x * 2).astype(np.int32) for x in (Q, K, V)),
        (Q[:0], K[:0], V[:0]),
        (Q, K[:, :0], V[:, :0]),
        (Q[:, :, :0], K[:, :, :0], V[:, :, :0]),
        (Q[..., :0], K[..., :0], V),
    ],
    ids=[
        *("numbers", "integer bias", "larger bias", "narrow values", "integers"),
        *("no batch", "no keys", "no heads", "no depth"),
    ],
)
def test_unusual_inputs(inputs):
    compare(*inputs)


def test_values_with_fewer_heads_than_keys():
    arguments = {"dropout_rate": 0.5, "deterministic": True}
    compare(Q, K, V[:, :, :1], original=nnx.dot_product_attention, **arguments)


def test_a_weakly_typed_bias_takes_the_type_of_the_scores():
    # In f16 it is -inf, which is lower than a masked key's score.
    halves = (x.astype(np.float16) for x in (Q, K, V))
    compare(*halves, jnp.where(np.arange(7) < 2, -7e4, 0.0), np.tri(5, 7), tolerance=3e-3)


def test_a_row_of_only_minus_infinity_gives_zeros():
    bias = np.where(np.arange(5) == 1, -np.inf, 0)[:, None]
    found, expected = (f(Q, K, V, bias) for f in BOTH)
    assert np.isnan(expected[:, 1]).all()
    assert_matches(found, expected.at[:, 1].set(0), 2e-5)


def test_64_bit_mode():
    with jax.enable_x64(True):
        bias = np.where(np.arange(7) < 2, np.finfo(float).min, 0)
        compare(*map(np.float64, (Q, K, V)), bias, np.tri(5, 7))


@pytest.mark.parametrize(("x64", "partitionable"), [(True, True), (True, False), (False, False)])
def test_dropout_under_other_settings(x64, partitionable):
    with jax.enable_x64(x64), jax.threefry_partitionable(partitionable):
        # The number of weights is odd.
        arguments = {"dropout_rng": jax.random.PRNGKey(3), "broadcast_dropout": False}
        compare(Q[0], K[0], V[0], dropout_rate=0.4, **arguments)


def test_masked_tiles_are_skipped_beside_a_low_bias(monkeypatch):
    def explain_both_passes(kernel, inputs, _):
        forward, backward = kernel._training_pair((0, 1, 2))
        inputs = [np.asarray(x) for x in inputs]
        out, *saved = forward(*inputs)
        reports.extend([kernel.explain(*inputs), backward.explain(*inputs, *saved, out)])
        return [jnp.asarray(out)]

    reports, x = [], normal(1, 1024, 1, 8)
    bias = np.where(np.arange(1024) % 9 == 8, np.finfo(np.float32).min, 0)
    monkeypatch.setattr(_jax_call, "call", explain_both_passes)
    with jax.disable_jit():
        dot_product_attention(x, x, x, bias, np.arange(1024) < 400, is_causal=True)
    # Alone, the causal mask would leave 50% of the scores and the padding 39%.
    dead = [float(re.search(r"([\d.]+)% dead", report)[1]) for report in reports]
    assert len(dead) == 2 and min(dead) > 62


@pytest.mark.parametrize(
    ("inputs", "arguments", "message"),
    [
        ((Q[0], K, V), {}, "same number of axes"),
        ((Q[:1], K, V), {}, "same batch axes"),
        ((Q[..., :4], K, V), {}, "same depth"),
        ((Q, K, V[:, :6]), {}, r"same length, but .* \(2, 7, 3, 8\) and \(2, 6, 3, 8\)"),
        ((Q, K[:, :, :2], V[:, :, :2]), {}, "multiple"),
        ((Q, K, V), {"mask": np.ones((2, 7))}, r"mask has the shape \(2, 7\)"),
        ((Q, K, V), {"dtype": int}, "floating-point"),
        ((Q, K, V), {"dropout_rate": 0.1}, "dropout_rng"),
    ],
)
def test_errors(inputs, arguments, message):
    with pytest.raises(attn.Error, match=message):
        dot_product_attention(*inputs, **arguments)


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

    found, expected = run(ours), run(theirs)
    # A bias on the keys shifts a whole row of scores, so its gradient cancels.
    of_keys = [tree[1]["params"]["key"] for tree in (found, expected)]
    scale = abs(of_keys[1]["kernel"]).max()
    assert_matches(*(each.pop("bias") for each in of_keys), scale=scale)
    assert_matches(found, expected)


def test_another_kind_of_key_drops_other_weights_at_the_same_rate():
    q, v = jnp.zeros((2, 64, 4, 16)), jnp.broadcast_to(jnp.eye(64)[:, None], (2, 64, 4, 64))
    first, second = (
        dot_product_attention(q, q, v, broadcast_dropout=False, dropout_rng=key, dropout_rate=0.25)
        for key in jax.random.split(jax.random.key(0, impl="rbg"))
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
    assert_matches(steps.swapaxes(0, 1), expected, 2e-5)


def test_nnx():
    ours, theirs = (
        nnx.MultiHeadAttention(4, 64, attention_fn=function, decode=False, rngs=nnx.Rngs(0))
        for function in (dot_product_attention, nnx.dot_product_attention)
    )
    x = normal(2, 19, 64)
    assert_matches(ours(x, is_causal=True), theirs(x, is_causal=True), 2e-5)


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
    assert_matches(ours, theirs, 1e-3)


def test_linen_sows_its_weights():
    ours, theirs = (
        jax.jit(functools.partial(layer.init_with_output, mutable=True, sow_weights=True))
        for layer in layers()
    )
    found, expected = (run(KEY, normal(2, 5, 16)) for run in (ours, theirs))
    assert "intermediates" in found[1]
    assert_matches(found, expected)


def test_a_linen_layer_may_be_made_causal():
    causal = functools.partial(dot_product_attention, is_causal=True)
    layer, x = linen.MultiHeadDotProductAttention(4, attention_fn=causal), normal(2, 5, 16)
    expected, weights = layers()[1].init_with_output(KEY, x, mask=np.tri(5))
    for sow_weights in False, True:
        assert_matches(layer.apply(weights, x, sow_weights=sow_weights), expected, 2e-5)


@pytest.mark.filterwarnings("ignore:Using 'Module.sow")
def test_nnx_sows_its_weights():
    def run(function):
        layer = nnx.MultiHeadAttention(4, 64, attention_fn=function, decode=False, rngs=nnx.Rngs(0))
        out = layer(normal(2, 19, 64), is_causal=True, sow_weights=True)
        return out, layer.attention_weights.get_value()

    assert_matches(run(dot_product_attention), run(nnx.dot_product_attention))


def test_a_layer_s_einsums_are_used():
    def make_einsum():
        return lambda *operands: jnp.tanh(jnp.einsum(*operands))

    pair = layers(qk_attn_weights_einsum_cls=make_einsum, attn_weights_value_einsum_cls=make_einsum)
    with pytest.warns(UserWarning, match="cannot fuse custom einsums"):
        assert_matches(*(jax.jit(layer.init_with_output)(KEY, normal(2, 5, 16)) for layer in pair))


def test_a_custom_dot_general_is_used():
    def doubled(*operands, **options):
        return 2 * jax.lax.dot_general(*operands, **options)

    with pytest.warns(UserWarning, match="cannot fuse custom einsums"):
        compare(Q, K, V, einsum_dot_general=doubled)
