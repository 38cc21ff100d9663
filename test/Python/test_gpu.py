"""Calls on a CUDA GPU. Each is compared with the same call on the CPU."""

import importlib.util

import pytest
import torch
from common import APPEND, assert_close, example, normal, qkv

import attn
from attn.torch import scaled_dot_product_attention

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
window = example("window")


def tensors(device, dtype=torch.float32):
    return [torch.tensor(x, device=device, dtype=dtype) for x in qkv(200, 300)]


def with_gradients(function, inputs):
    inputs = [x.requires_grad_() for x in inputs]
    out = function(*inputs)
    seed = torch.tensor(normal(*out.shape, seed=9)).to(out)
    return [out, *torch.autograd.grad(out, inputs, seed)]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 5e-2)])
@pytest.mark.parametrize("compiled", [False, True])
def test_torch(dtype, tolerance, compiled):
    def layer(q, k, v):
        return window(q, k, v, 70)

    ours = torch.compile(layer, fullgraph=True, backend="aot_eager") if compiled else layer
    expected = with_gradients(layer, tensors("cpu", dtype))
    for a, b in zip(with_gradients(ours, tensors("cuda", dtype)), expected, strict=True):
        assert a.is_cuda and a.dtype == dtype
        assert_close(a.float(), b.float(), tolerance)


def test_drop_in():
    mask = torch.tensor(normal(2, 1, 200, 300) > 0)

    def run(device, function):
        return with_gradients(
            lambda *x: function(*x, mask.to(device), enable_gqa=True), tensors(device)
        )

    expected = run("cpu", torch.nn.functional.scaled_dot_product_attention)
    for a, b in zip(run("cuda", scaled_dot_product_attention), expected, strict=True):
        assert_close(a, b, 1e-4)


def test_the_current_stream():
    q, k, v = tensors("cuda")
    expected, late = window(q, k, v, 70), torch.zeros_like(q)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # A call on any other stream would read the zeros.
        torch.cuda._sleep(200_000_000)
        assert torch.equal(window(late.copy_(q), k, v, 70), expected)


def test_a_cuda_graph():
    q, k, v = tensors("cuda")
    expected, graph = window(-q, k, v, 70), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = window(q, k, v, 70)
    q.neg_()
    graph.replay()
    assert torch.equal(out, expected)


def test_errors():
    q, k, v = tensors("cuda")
    with pytest.raises(attn.Error, match="q is on GPU 0 but k is in the host's memory"):
        window(q, k.cpu(), v, 70)
    append = attn.compile(APPEND)
    append(torch.zeros(5, 3).cuda(), torch.ones(2, 3).cuda(), 4)
    with pytest.raises(attn.Error, match="out of range"):
        append.wait()
    append(torch.zeros(5, 3).cuda(), torch.ones(2, 3).cuda().requires_grad_(), 4)
    with pytest.raises(attn.Error, match="out of range"):
        append.wait()


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX's CUDA plugin")
    step = jax.jit(jax.value_and_grad(lambda *x: jax.numpy.sin(window(*x, 70)).mean(), (0, 1, 2)))
    on_gpu, on_cpu = (
        jax.tree.leaves(step(*jax.device_put(qkv(200, 300), jax.devices(platform)[0])))
        for platform in ("gpu", "cpu")
    )
    for a, b in zip(on_gpu, on_cpu, strict=True):
        assert a.device.platform == "gpu"
        assert_close(a, b, 1e-4)
