import copy
import io
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from common import (
    APPEND,
    ROOT,
    assert_attn_run_reads,
    assert_close,
    causal_attention,
    example,
    normal,
    qkv,
)

import attn
from attn.torch import scaled_dot_product_attention

causal = example("causal")


def tensors(arrays, grad=True):
    return [torch.from_numpy(x).requires_grad_(grad) for x in arrays]


def assert_same_with_gradients(ours, theirs, inputs):
    out, expected = ours(*inputs), theirs(*inputs)
    assert_close(out, expected)
    wrt = [x for x in inputs if x.requires_grad]
    seed = torch.from_numpy(normal(*out.shape, seed=9))
    gradients = (torch.autograd.grad(y, wrt, seed) for y in (out, expected))
    for a, b in zip(*gradients, strict=True):
        assert_close(a, b, 1e-4)


def reference(q, k, v):
    return causal_attention(torch, q, k, v)


def test_tensors_come_back():
    q, k, v = tensors(qkv(), grad=False)
    k = k.transpose(1, 2).contiguous().transpose(1, 2)
    assert_close(causal(q, k, v), reference(q, k, v))
    out = causal(q.bfloat16(), k, v)
    assert out.dtype == torch.bfloat16
    assert_close(out.float(), reference(q, k, v), 3e-2)
    assert causal(q.to("meta"), k.to("meta"), v.to("meta")).shape == q.shape
    with pytest.raises(TypeError, match=r"k must be a torch\.Tensor"):
        causal(q, k.numpy(), v)


def test_pytorch_and_attn_share_one_openmp():
    causal(*tensors(qkv(), grad=False))
    mapped = {line.split("/")[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    assert len({name for name in mapped if name.startswith(("libgomp", "libomp"))}) == 1


def test_autograd():
    q, k, v = tensors(qkv())
    assert_same_with_gradients(causal, reference, [q, k, v])
    assert_same_with_gradients(causal, reference, [q.detach(), k, v.detach()])


def test_second_derivatives():
    def penalty(function):
        def of(q, k, v):
            return torch.autograd.grad(function(q, k, v).square().sum(), q, create_graph=True)[0]

        return of

    assert_same_with_gradients(penalty(causal), penalty(reference), tensors(qkv()))


def test_a_result_without_a_gradient():
    kernel = attn.kernel(x="float[N]")(lambda x: {"a": x * x, "b": 3 * x, "c": x > 0})
    (x,) = tensors([normal(5)])
    kernel(x).b.sum().backward()
    assert x.grad.tolist() == [3] * 5


def test_forward_mode_is_refused():
    q, k, v = tensors(qkv(), grad=False)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        causal(torch.autograd.forward_ad.make_dual(q, q), k, v)


def each(function):
    return torch.vmap(function, (1, None, None))


def gradient(function):
    return torch.func.grad(lambda *inputs: function(*inputs).sin().sum(), 1)


@pytest.mark.parametrize(
    "transform", [each, lambda f: each(gradient(f)), lambda f: gradient(each(f))]
)
def test_torch_func(transform):
    q, k, v = tensors(qkv(), grad=False)
    inputs = torch.stack([q, -q], 1), k, v
    assert_close(transform(causal)(*inputs), transform(reference)(*inputs), 1e-4)


def test_update_in_place():
    append, cache = attn.compile(APPEND), torch.zeros(5, 3)
    (k,) = tensors([normal(2, 3)])
    append.into(new_cache=cache)(cache, k.detach(), 0)
    assert torch.equal(cache[:2], k) and cache._version == 1
    append.into(new_cache=cache)(cache, k, 2)
    assert torch.equal(cache[2:4], k)
    cache.sum().backward()
    assert k.grad.eq(1).all()


def test_the_op_follows_pytorchs_rules():
    torch.library.opcheck(torch.ops.attn.call, (causal._key, [0, 1, 2], tensors(qkv())))


def test_compile_with_dynamic_shapes():
    window = example("window")

    def layer(q, k, v):
        out = window(q * 2, k, v=v, width=k.shape[2] // 2)
        out += scaled_dot_product_attention(q[0], k[0], v[0], enable_gqa=True)
        return out + scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same_with_gradients(compiled, layer, tensors(qkv()))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_with_gradients(compiled, layer, tensors(qkv(33, 41)))


def test_inductor():
    compiled = torch.compile(lambda q, k, v: causal(q, k, v), fullgraph=True)
    assert_same_with_gradients(compiled, reference, tensors(qkv()))


def test_export_with_derived_sizes():
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.kernel = attn.kernel(x="float[...,T]")(lambda x: attn.concat([x, x * x], -1))

        def forward(self, x):
            return self.kernel(x)

    layer, file = copy.deepcopy(Layer()), io.BytesIO()
    dynamic = [{0: torch.export.Dim("B"), 2: torch.export.Dim("T")}]
    torch.export.save(
        torch.export.export(layer, (torch.ones(2, 3, 4),), dynamic_shapes=dynamic), file
    )
    assert_same_with_gradients(
        torch.export.load(file).module(),
        lambda x: torch.cat([x, x * x], -1),
        tensors([normal(5, 3, 7)]),
    )


def some(*shape):
    keep = torch.from_numpy(normal(*shape)) > -0.5
    keep.flatten(0, -2)[0] = False
    return keep


@pytest.mark.parametrize(
    ("q", "kv", "arguments"),
    [
        ((2, 4), (2, 4), {}),
        ((2, 4), (2, 4), {"is_causal": True, "scale": 0.1}),
        ((2, 4), (2, 2), {"enable_gqa": True}),
        ((2, 4), (2, 4), {"attn_mask": some(19, 23)}),
        ((2, 4), (2, 4), {"attn_mask": some(2, 1, 1, 23)}),
        ((2, 4), (2, 4), {"attn_mask": some(4, 19, 1)}),
        ((2, 4), (2, 4), {"attn_mask": some(19, 23).log()}),
        ((2, 4), (2, 4), {"dropout_p": 1.0}),
        ((), (), {}),
        ((3,), (3,), {"attn_mask": some(3, 19, 23)}),
        ((2, 3, 4), (3, 1), {"attn_mask": some(2, 1, 1, 19, 23)}),
        ((1, 1), (2, 4), {}),
    ],
)
def test_drop_in(q, kv, arguments):
    inputs = tensors([normal(*q, 19, 16), normal(*kv, 23, 16), normal(*kv, 23, 8)])
    assert_same_with_gradients(
        lambda *x: scaled_dot_product_attention(*x, **arguments),
        lambda *x: F.scaled_dot_product_attention(*x, **arguments),
        inputs,
    )


def test_drop_in_learns_a_bias():
    inputs = tensors([normal(2, 4, 19, 16, seed=i) for i in range(3)] + [normal(4, 19, 19)])
    assert_same_with_gradients(scaled_dot_product_attention, F.scaled_dot_product_attention, inputs)


def test_drop_in_dropout_follows_the_generator():
    q, v = torch.zeros(2, 4, 64, 16), torch.eye(64).expand(2, 4, 64, 64)
    torch.manual_seed(0)
    first, second = (scaled_dot_product_attention(q, q, v, dropout_p=0.25) for _ in range(2))
    torch.manual_seed(0)
    assert torch.equal(first, scaled_dot_product_attention(q, q, v, dropout_p=0.25))
    assert not torch.equal(first, second)
    assert first.eq(0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert first.max() == pytest.approx(1 / 64 / 0.75)


def test_drop_in_autocast():
    q = torch.randn(1, 2, 16, 16)
    with torch.autocast("cpu"):
        assert scaled_dot_product_attention(q, q, q).dtype == torch.bfloat16


def train(attention):
    """The losses of a two-layer model that learns to repeat the token before last."""
    torch.manual_seed(0)
    embed, unembed = torch.nn.Embedding(16, 64), torch.nn.Linear(64, 16)
    places = torch.nn.Embedding(24, 64)
    layers = torch.nn.ModuleList(torch.nn.Linear(64, 3 * 64) for _ in range(2))
    model = torch.nn.ModuleList([embed, places, layers, unembed])
    optimizer, losses = torch.optim.Adam(model.parameters(), 1e-2), []
    for _ in range(60):
        tokens = torch.randint(16, (8, 24))
        x = embed(tokens) + places.weight
        for layer in layers:
            q, k, v = layer(F.layer_norm(x, [64])).view(8, 24, 3, 4, 16).permute(2, 0, 3, 1, 4)
            x = x + attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        loss = F.cross_entropy(unembed(x)[:, 2:].mT, tokens[:, :-2])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def test_training_follows_the_same_curve():
    ours, theirs = train(scaled_dot_product_attention), train(F.scaled_dot_product_attention)
    print(f"loss {ours[0]:.3f} to {ours[-1]:.3f}, at most {(ours - theirs).abs().max():.1e} apart")
    assert ours[-1] < ours[0] / 2
    assert_close(ours, theirs, 1e-3)


def test_sharded_example():
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--standalone", "--local-addr=127.0.0.1", ROOT / "examples/python/sharded.py"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300)
    assert output.stdout.count("matches the unsharded result") == 2


@pytest.mark.parametrize("cap", [30, 30.0, [30.0]])
def test_attn_run_reads_what_pytorch_saves(tmp_path, cap):
    q, k, v = map(torch.from_numpy, qkv())
    others = {
        "fp8": torch.zeros(3, dtype=torch.float8_e4m3fn),
        "model.rotary": torch.zeros(3, dtype=torch.complex64),
        "empty": torch.zeros(0, 5, dtype=torch.bfloat16),
    }
    inputs = {"q": q.double(), "k": k, "v": v, "cap": torch.tensor(cap)}
    safetensors.torch.save_file(inputs | others, tmp_path / "é", metadata={"format": "pt"})
    assert_attn_run_reads(tmp_path / "é")
