import copy
import gc
import io
import pickle
import subprocess
import sys
import weakref
from pathlib import Path
from unittest import mock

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
from torch.nn.attention.bias import causal_lower_right
from torch.testing._internal.two_tensor import TwoTensor
from torch_transforms import TRANSFORMS

import attn
from attn.torch import scaled_dot_product_attention

causal = example("causal")
MASKED = """
attn.graph @masked(%s: float[Q,T], %keep: bool[Q,T]) -> (out) {
  %m = attn.mask "qt" %s where (%keep)
  %p = attn.softmax "qt" %m over "t"
  attn.return %p
}"""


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


def test_a_plain_call_imports_no_compiler():
    script = """if True:
        import sys, torch, attn
        kernel = attn.kernel(x="float[N]")(lambda x: x * 2).with_options(target="reference")
        assert kernel(torch.ones(1)).item() == 2 and "torch._dynamo" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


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


@attn.kernel(x="float[N,D]", w="float[N|1,D]", temperature="f32")
def mixed(x, w, temperature):
    return {"positive": x > 0, "out": attn.softmax(x * w / temperature) * x}


# What a transform does with a kernel is the same on any target, and this one compiles nothing.
interpreted = mixed.with_options(target="reference")


def mixed_inputs():
    return [*tensors([normal(3, 4), normal(1, 4)], grad=False), torch.tensor(1.5)]


def mixed_reference(x, w, temperature):
    return (x * w / temperature).softmax(-1) * x


def assert_transforms_alike(transform, function):
    actual, expected = (transform(f, mixed_inputs()) for f in (function, mixed_reference))
    for a, b in zip(actual, expected, strict=True):
        assert_close(a, b, 1e-4)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    assert_transforms_alike(TRANSFORMS[name], lambda *x: interpreted(*x).out)


@pytest.mark.parametrize("name", ["jvp", "grad of vmap"])
def test_transforms_of_compiled_code(name):
    inputs = tensors(qkv(), grad=False)
    for a, b in zip(*(TRANSFORMS[name](f, inputs) for f in (causal, reference)), strict=True):
        assert_close(a, b, 1e-4)


@pytest.mark.parametrize("name", ["jvp", "vmap of grad"])
def test_transforms_inside_compile(name):
    compiled = torch.compile(TRANSFORMS[name], fullgraph=True, backend="aot_eager")
    assert_transforms_alike(compiled, lambda *x: interpreted(*x).out)


def test_transforms_of_an_exported_program():
    class Layer(torch.nn.Module):
        def forward(self, x, w, temperature):
            return interpreted(x, w, temperature).out

    program = torch.export.export(Layer(), tuple(mixed_inputs())).module()
    for name in ("backward", "jvp", "vmap of grad"):
        assert_transforms_alike(TRANSFORMS[name], program)


def test_vmap_over_nothing():
    x, w, temperature = mixed_inputs()
    out = torch.vmap(lambda x: interpreted(x, w, temperature).out)(x.expand(0, 3, 4))
    assert out.shape == (0, 3, 4)


class Marked(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("disguise", "value"),
    [
        (lambda x: torch._neg_view(x), lambda x: -x),
        (lambda x: torch.complex(x, x).conj().imag, lambda x: -x),
        (lambda x: torch._efficientzerotensor((4, 4))[1:], torch.zeros_like),
        (torch.Tensor.to_sparse, torch.clone),
        (torch.Tensor.to_sparse_csr, torch.clone),
        (torch.Tensor.to_mkldnn, torch.clone),
        (lambda x: x.as_subclass(Marked), torch.clone),
    ],
)
def test_a_tensor_is_read_by_its_value(disguise, value):
    x, *others = mixed_inputs()
    assert_close(interpreted(disguise(x), *others).out, mixed_reference(value(x), *others))
    if disguise(x).layout not in (torch.strided, torch.sparse_coo):
        return  # Autograd takes no such gradient.
    out, expected = (f(x.requires_grad_(), *others) for f in (interpreted, mixed_reference))
    assert_close(
        *torch.autograd.grad(out.out, x, disguise(x.detach())),
        *torch.autograd.grad(expected, x, value(x.detach())),
    )


def test_subclasses_come_back():
    x, *others = mixed_inputs()
    assert type(interpreted(x.as_subclass(Marked), *others).out) is Marked
    pair = interpreted(TwoTensor(x, 2 * x), *others).out
    assert_close(pair.a, mixed_reference(x, *others))
    assert_close(pair.b, mixed_reference(2 * x, *others))
    with pytest.raises(attn.Error, match="x is a nested tensor; pad it"):
        interpreted(torch.nested.as_nested_tensor([x[0], x[1, :2]], layout=torch.jagged), *others)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_causal_bias_is_its_mask(compiled):
    s, bias = torch.from_numpy(normal(3, 5)), causal_lower_right(3, 5)
    expected = s.masked_fill(torch.ones(3, 5).triu(3).bool(), -torch.inf).softmax(-1)
    assert_close(attn.compile(MASKED, target="reference")(s, bias), expected)
    added = attn.kernel(s="float[Q,T]", b="float[Q,T]")(lambda s, b: attn.softmax(s + b))
    added = added.with_options(target="reference").__call__
    if compiled:
        added = torch.compile(added, fullgraph=True, backend="aot_eager")
    assert_close(added(s, bias), expected)


@pytest.mark.parametrize("compiled", [False, True])
def test_numbers_for_booleans(compiled):
    kernel = attn.compile(MASKED, target="reference")

    def masked(s, keep):
        return kernel(s, keep)

    ours = torch.compile(masked, fullgraph=True, backend="aot_eager") if compiled else masked
    (s,), keep = tensors([normal(3, 5)]), torch.ones(3, 5).tril(1)
    for numbers in (keep.short() * 3, keep.clone().requires_grad_()):
        assert_same_with_gradients(
            lambda s: ours(s, numbers),  # noqa: B023
            lambda s: (s + keep.log()).softmax(-1),
            [s],
        )
    with pytest.raises(attn.Error, match="pass `keep == 0`"):
        ours(s, keep.log().requires_grad_())


@pytest.mark.parametrize("wrap", [lambda f: f, torch.func.functionalize])
def test_none_is_refused_by_name(wrap):
    x, _, temperature = mixed_inputs()
    with pytest.raises(TypeError, match=r"w must be a torch\.Tensor or a number, not None;"):
        wrap(lambda x: interpreted(x, None, temperature))(x)


@pytest.mark.parametrize("part", ["forward", "backward"])
def test_wait_covers_what_autograd_runs(part):
    gc.collect()  # The other case's kernels have the same keys.

    @attn.kernel(table="float[N]", ids="i32[T]")
    def lookup(table, ids):
        return attn.map(ids.shape, lambda t: table[ids[t]])

    # The second has the first's key, by which torch.compile would call it.
    first, second = (lookup.with_options(target="cuda-sim") for _ in range(2))
    first(torch.ones(4, requires_grad=True), torch.tensor([1, 3])).sum().backward()
    first.wait()
    # The simulator reports a bad index at once, so this takes the place of a GPU's late report.
    derived = first._training_pair([0])[part == "backward"]
    derived._native = mock.Mock(**{"wait.side_effect": attn.Error("out of range")})
    for kernel in (first, second):
        with pytest.raises(attn.Error, match="out of range"):
            kernel.wait()


@pytest.mark.parametrize(
    "use",
    [
        copy.deepcopy,
        lambda kernel: pickle.loads(pickle.dumps(kernel)),
        lambda kernel: TRANSFORMS["vmap of grad"](kernel, [torch.ones(3)]),
        lambda kernel: kernel(torch.ones(3, requires_grad=True)).sum().backward(),
    ],
)
def test_kernels_are_freed(use):
    kernel = attn.kernel(x="float[N]")(lambda x: x * x).with_options(target="reference")
    use(kernel)
    family = [weakref.ref(each) for each in kernel._family()]
    del kernel
    gc.collect()
    assert not any(each() for each in family)


def test_a_traced_program_outlives_its_kernel():
    kernel = attn.kernel(x="float[N]")(lambda x: x * 7).with_options(cache=False)
    key, x = kernel._key, torch.ones(3)
    program = torch.fx.experimental.proxy_tensor.make_fx(lambda x: kernel(x))(x)
    kernel = None
    for _ in range(2):
        gc.collect()
        assert program(x).tolist() == [7] * 3
    assert attn._kernel.find_kernel(key).statistics.compilations == 1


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
