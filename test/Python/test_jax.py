"""Kernels on JAX's arrays, under JAX's transforms."""

import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.flax
from common import APPEND, assert_attn_run_reads, causal_attention, example, normal, qkv
from jax_common import TRANSFORMS, assert_matches, loss

import attn

causal = example("causal")


def reference(q, k, v):
    return causal_attention(jnp, q, k, v)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    inputs = [jnp.asarray(x) for x in qkv()]
    out = TRANSFORMS[name](causal)(*inputs)
    assert all(isinstance(x, jax.Array) for x in jax.tree.leaves(out))
    assert_matches(out, TRANSFORMS[name](reference)(*inputs))


def test_without_jit():
    def derive(function):
        return jax.jvp(lambda q: jax.grad(loss(function))(q, k, v), (q,), (q,))

    q, k, v = map(jnp.asarray, qkv())
    with jax.disable_jit():
        found = derive(causal)
    assert_matches(found, jax.jit(derive, static_argnums=0)(reference))


def test_reverse_mode_runs_only_the_training_pair():
    program = jax.jit(jax.grad(loss(causal), (0, 1, 2))).lower(*qkv()).as_text()
    assert program.count("custom_call @attn") == 2


def test_derivatives_of_an_update_and_beside_an_integer_result():
    append, inputs = attn.compile(APPEND), (normal(5, 3), normal(2, 3))

    def derive(function):
        return jax.jvp(function, inputs, inputs), jax.grad(loss(function), (0, 1))(*inputs)

    found = derive(lambda cache, k: append(jnp.asarray(cache), k, 1).new_cache)
    assert_matches(found, derive(lambda cache, k: jnp.asarray(cache).at[1:3].set(k)))


def test_vmap_beside_an_integer_result():
    run = jax.vmap(attn.compile(APPEND), (None, None, 0))
    assert_matches(run(jnp.zeros((5, 3)), normal(2, 3), jnp.arange(3)).next, jnp.arange(2, 5), 0)


def test_64_bit_mode():
    with jax.enable_x64(True):
        inputs = [jnp.asarray(x, jnp.float64) for x in qkv()]
        found, expected = (jax.jit(jax.grad(loss(f)))(*inputs) for f in (causal, reference))
        assert_matches(found, expected)
        assert attn.compile(APPEND)(jnp.zeros((5, 3)), normal(2, 3), 1).next.dtype == jnp.int64


def test_64_bit_mode_for_part_of_a_function():
    def next_index(cache):
        with jax.enable_x64(True):
            return attn.compile(APPEND)(cache, cache[:2], jnp.int32(1)).next.astype(jnp.int32)

    assert jax.jit(next_index)(jnp.zeros((5, 3))) == 3


def test_a_traced_int_serves_as_a_float():
    softcap = example("softcap")
    assert_matches(jax.jit(softcap)(*qkv(), cap=3), softcap(*qkv(), cap=3), 2e-5)


def test_a_compiled_function_outlives_its_kernel():
    kernel = attn.kernel(x="float[N]")(lambda x: x * 3)
    compiled = jax.jit(kernel).lower(normal(4)).compile()
    del kernel
    jax.clear_caches()
    gc.collect()
    assert np.array_equal(compiled(normal(4)), normal(4) * 3)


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
    with pytest.raises((attn.Error, TypeError), match=r"\bv\b.*None"):
        causal(q, k, None)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="out of range"):
        attn.compile(APPEND)(jnp.zeros((5, 3)), normal(2, 3), 4).new_cache.block_until_ready()


@pytest.mark.parametrize("cap", [jnp.int32(30), jnp.uint32(30), jnp.bfloat16(30)])
def test_attn_run_reads_what_jax_saves(tmp_path, cap):
    inputs = dict(zip("qkv", map(jnp.asarray, qkv()), strict=True), cap=cap)
    others = {"key": jax.random.PRNGKey(0), "empty": jnp.zeros((0,), bool)}
    safetensors.flax.save_file(inputs | others, tmp_path / "inputs", metadata={"format": "flax"})
    assert_attn_run_reads(tmp_path / "inputs")
