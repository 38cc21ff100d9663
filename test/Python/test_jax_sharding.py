"""Kernels and attn.flax on a mesh of four host devices, against the same work on one."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from common import APPEND, example, normal, qkv
from flax import nnx
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from jax_common import assert_matches, loss

import attn
from attn.flax import dot_product_attention

AUTO, EXPLICIT = AxisType.Auto, AxisType.Explicit
softcap = example("softcap")
Q, K, V = (normal(2, 6, heads, 8, seed=i) for i, heads in enumerate((4, 2, 2)))
BIAS = normal(4, 6, 6)

# A function, the original that it must match, and its inputs. The last input has no batch axis.
SUBJECTS = {
    "flax": (dot_product_attention, nnx.dot_product_attention, (Q, K, V, BIAS)),
    "kernel": (softcap, softcap, (*qkv(), np.float32(2))),
}
BY_BATCH = (P("data"), P("data"), P("data"), P())


def make_mesh(*kinds):
    return jax.make_mesh((2, 2), ("data", "model"), axis_types=kinds, devices=jax.devices("cpu"))


def place(mesh, arrays, specs):
    return jax.device_put(arrays, tuple(NamedSharding(mesh, spec) for spec in specs))


def differentiate(function):
    return jax.value_and_grad(loss(function), (0, 1, 2, 3))


@functools.cache
def find_expected(subject):
    _, original, inputs = SUBJECTS[subject]
    return jax.jit(differentiate(original))(*inputs)


def map_shards(function, **options):
    return jax.shard_map(function, in_specs=BY_BATCH, out_specs=P("data"), **options)


def map_elements(function, **options):
    def one(q, k, v, shared):
        return function(q[None], k[None], v[None], shared)[0]

    return jax.vmap(one, (0, 0, 0, None), **options)


def replicate_the_rest(function):
    """Under a `vmap` with `spmd_axis_name`, this splits the mapped axis and no other."""
    return jax.shard_map(function, in_specs=P(), out_specs=P())


# The kinds of the mesh's axes, and what is done to the function.
PLANS = {
    "auto": ((AUTO, AUTO), lambda f: f),
    "explicit": ((EXPLICIT, EXPLICIT), lambda f: f),
    "explicit and auto": ((EXPLICIT, AUTO), jax.checkpoint),
    "explicit vmap": ((EXPLICIT, EXPLICIT), map_elements),
    "shard_map": ((AUTO, AUTO), map_shards),
    "unchecked shard_map": ((AUTO, AUTO), functools.partial(map_shards, check_vma=False)),
    "shard_map of one axis": (
        (EXPLICIT, EXPLICIT),
        functools.partial(map_shards, axis_names={"data"}),
    ),
    "vmap in shard_map": ((AUTO, AUTO), lambda f: map_shards(map_elements(f))),
    "shard_map in vmap": (
        (AUTO, AUTO),
        lambda f: map_elements(replicate_the_rest(f), spmd_axis_name="data"),
    ),
}


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("plan", PLANS)
def test_a_replicated_input_gets_the_sum_of_its_gradients(plan, subject):
    (kinds, wrap), (function, _, inputs) = PLANS[plan], SUBJECTS[subject]
    mesh = make_mesh(*kinds)
    with jax.set_mesh(mesh):
        found = jax.jit(differentiate(wrap(function)))(*place(mesh, inputs, BY_BATCH))
    assert_matches(found, find_expected(subject))


@pytest.mark.parametrize("subject", SUBJECTS)
def test_eagerly_on_a_mesh_that_is_not_the_current_one(subject):
    function, original, inputs = SUBJECTS[subject]
    placed = place(make_mesh(EXPLICIT, EXPLICIT), inputs[:3], BY_BATCH[:3])
    assert_matches(function(*placed, inputs[3]), original(*inputs))


def test_pmap_gives_each_device_its_own_part():
    run = jax.pmap(differentiate(softcap), in_axes=(0, 0, 0, None), devices=jax.devices("cpu")[:2])
    parts = run(*(x[:, None] for x in qkv()), np.float32(2))
    _, (d_q, _, _, d_cap) = find_expected("kernel")
    assert_matches((parts[1][0][:, 0], np.sum(parts[1][3])), (d_q, d_cap))


def test_hessian_vector_products_under_shard_map():
    def multiply(function, q, k, v, bias):
        gradient = jax.grad(lambda bias: loss(function)(q, k, v, bias))
        return jax.jvp(gradient, (bias,), (bias,))[1]

    mesh = make_mesh(AUTO, AUTO)
    found, expected = (
        jax.jit(multiply, static_argnums=0)(function, Q, K, V, BIAS)
        for function in (map_shards(dot_product_attention, mesh=mesh), nnx.dot_product_attention)
    )
    assert_matches(found, expected)


@pytest.mark.parametrize(
    ("q_spec", "kv_spec", "gathers"),
    [
        (P("data", None, "model"), P("data", None, "model"), False),
        (P("model", "data"), P("model"), True),
        (P(None, None, ("data", "model")), P(), True),
    ],
    ids=["batch and heads", "queries", "more devices than key heads"],
)
def test_flax_splits_its_result_as_the_query_is(q_spec, kv_spec, gathers):
    options = {"dropout_rate": 0.3, "broadcast_dropout": False, "is_causal": True}
    ours, theirs = (
        jax.jit(lambda *inputs, f=f: f(*inputs, dropout_rng=jax.random.key(0), **options))
        for f in (dot_product_attention, nnx.dot_product_attention)
    )
    mesh = make_mesh(EXPLICIT, EXPLICIT)
    with jax.set_mesh(mesh):
        inputs = place(mesh, (Q, K, V, BIAS), (q_spec, kv_spec, kv_spec, P()))
        compiled = ours.lower(*inputs).compile()
        out = compiled(*inputs)
    assert jax.typeof(out) == jax.typeof(inputs[0])
    assert ("all-gather" in compiled.as_text()) == gathers
    assert_matches(out, theirs(Q, K, V, BIAS), 2e-5)


def test_an_updated_cache_stays_split_as_it_was():
    append, keys = attn.compile(APPEND), normal(3, 2, 4)

    def step(state, k):
        return tuple(append(state[0], k, state[1])), None

    with jax.set_mesh(make_mesh(EXPLICIT, EXPLICIT)):
        cache = jnp.zeros((6, 4), out_sharding=P(None, "model"))
        (filled, _), _ = jax.lax.scan(step, (cache, jnp.int32(0)), keys)
    assert filled.sharding == cache.sharding and np.array_equal(filled, keys.reshape(6, 4))
