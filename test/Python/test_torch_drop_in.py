"""attn's scaled_dot_product_attention beside PyTorch's own."""

import functools
import itertools
import math
import random
from collections import Counter

import pytest
import torch
from common import assert_close, normal
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right, causal_upper_left
from torch_mesh import on_a_mesh, spread
from torch_transforms import TRANSFORMS, backward, direction

import attn
from attn import _variants
from attn.torch import scaled_dot_product_attention as ours

theirs = torch.nn.functional.scaled_dot_product_attention


@pytest.fixture
def interpreted(monkeypatch):
    """Spares the time to compile each variant. The stand-in is the same on any target."""
    compiled = _variants.dot_product
    variant = functools.cache(lambda *key: compiled(*key).with_options(target="reference"))
    monkeypatch.setattr(_variants, "dot_product", variant)


def tensor(*shape, seed=0):
    """Numbers that every float type holds exactly."""
    return (torch.as_tensor(normal(*shape, seed=seed)) * 16).round() / 16


def some(*shape):
    keep = tensor(*shape, seed=5) > -0.5
    keep[..., 0, :] = False
    keep[..., -1, :] = True
    return keep


def stored_as(*order):
    def store(x):
        axes = [*range(x.ndim - len(order)), *(x.ndim + a for a in order if x.ndim + a >= 0)]
        return x.permute(axes).contiguous().movedim(list(range(x.ndim)), axes)

    return store


# fmt: off
OPTIONS = {
    # The leading axes of the query, key and value, and enable_gqa.
    "axes": [
        ((2, 4), (2, 4), (2, 4), False), ((2, 4), (2, 2), (2, 2), True),
        ((1, 4), (1, 4), (1, 4), True), ((2, 4), (2, 1), (2, 1), False),
        ((2, 4), (2, 2), (2, 1), True), ((2, 4), (1, 4), (4,), False),
        ((1, 1), (2, 4), (2, 4), False), ((2, 1), (2, 4), (2, 4), False),
        ((), (), (), False), ((4,), (4,), (4,), False), ((4,), (2,), (2,), True),
        ((3, 2, 4), (2, 1), (2, 1), False), ((2, 4), (2, 2), (2, 2), False),
    ],
    # Queries, keys, and the features of the values. The keys have 4.
    "sizes": [(3, 5, 4), (5, 3, 4), (3, 3, 4), (1, 5, 4), (3, 5, 2)],
    "layout": {
        "contiguous": lambda x: x,
        "tokens before heads": stored_as(-2, -3, -1),
        "tokens first": stored_as(-2, -4, -3, -1),
        "heads first": stored_as(-3, -4, -2, -1),
        "features apart": stored_as(-1, -2),
        "packed": lambda x: stored_as(-2, -3, -1)(torch.cat([x, x], -1))[..., : x.shape[-1]],
        "expanded": lambda x: stored_as(-2, -3, -1)(x)[:1].expand_as(x) if x.ndim > 2 else x,
    },
    "mask": {
        "none": lambda q, t, dtype: {},
        "causal": lambda q, t, dtype: {"is_causal": True},
        "bool": lambda q, t, dtype: {"attn_mask": some(q, t)},
        "padding": lambda q, t, dtype: {"attn_mask": some(2, 1, 1, t)},
        "rows": lambda q, t, dtype: {"attn_mask": some(4, q, 1)},
        "five axes": lambda q, t, dtype: {"attn_mask": some(3, 1, 1, q, t)},
        "-inf": lambda q, t, dtype: {"attn_mask": some(q, t).log().to(dtype)},
        "bias": lambda q, t, dtype: {"attn_mask": tensor(1, 4, q, t).to(dtype)},
        "f32 bias": lambda q, t, dtype: {"attn_mask": tensor(q, t)},
        "learned": lambda q, t, dtype: {"attn_mask": tensor(q, t).to(dtype).requires_grad_()},
        "upper left": lambda q, t, dtype: {"attn_mask": causal_upper_left(q, t)},
        "lower right": lambda q, t, dtype: {"attn_mask": causal_lower_right(q, t)},
    },
    "dtype": [torch.float32, torch.bfloat16, torch.float16, torch.float64],
    "autocast": [False, True],
    "scale": [None, -0.75],
    # At these rates, both drop the same weights.
    "dropout_p": [0.0, 1e-12, 1.0],
    "transform": TRANSFORMS,
}
# fmt: on
# A sample favours the choices that reach PyTorch's fused kernel and the tightest tolerance.
USUAL = {"dtype": torch.float32, "autocast": False, "dropout_p": 0.0, "transform": "backward"}
TOLERANCES = {torch.float16: 3e-3, torch.bfloat16: 2e-2}
# PyTorch's fused kernel lacks the other derivatives.
FUSED = list(TRANSFORMS)[: list(TRANSFORMS).index("double backward")]

SUMMED = [name for name in TRANSFORMS if "jac" in name or "hessian" in name]
WITHOUT_TORCH_FUNC = ["call", "backward", "checkpoint", "batched gradients"]


def sample(count, seed):
    choose = random.Random(seed)
    for _ in range(count):
        case = {name: choose.choice(list(values)) for name, values in OPTIONS.items()}
        yield case | {name: value for name, value in USUAL.items() if choose.random() < 0.5}


def run(attention, case, exactly=False):
    """What the transform gives, and the form of each result of `attention` on the way."""
    (*leading, grouped), (queries, keys, width) = case["axes"], case["sizes"]
    ends = (queries, 4), (keys, 4), (keys, width)
    inputs = [tensor(*a, *b, seed=i) for i, (a, b) in enumerate(zip(leading, ends, strict=True))]
    dtype = torch.float64 if exactly else case["dtype"]
    inputs = [x.to(dtype) for x in inputs]
    arguments = OPTIONS["mask"][case["mask"]](queries, keys, dtype)
    if case["mask"] == "learned":
        inputs.append(arguments.pop("attn_mask").detach())
    arguments |= {"dropout_p": case["dropout_p"], "scale": case["scale"], "enable_gqa": grouped}
    forms = []

    def layer(*x):
        with torch.autocast("cpu", enabled=case["autocast"] and not exactly):
            out = attention(*map(OPTIONS["layout"][case["layout"]], x[:3]), *x[3:], **arguments)
        strides = [stride for size, stride in zip(out.shape, out.stride(), strict=True) if size > 1]
        forms.append((out.dtype, out.shape, strides))
        return out

    if case.get("compiled") and attention is ours:
        torch.compiler.reset()
        attention = torch.compile(ours, backend="aot_eager", dynamic=case["scale"] is None)
    backends = [SDPBackend.MATH]
    if case["transform"] in FUSED and not exactly:
        backends.append(SDPBackend.FLASH_ATTENTION)
    with sdpa_kernel(backends):
        return TRANSFORMS[case["transform"]](layer, inputs), forms


def attempt(attention, case, **options):
    try:
        return run(attention, case, **options)
    except RuntimeError:
        return None


def compare(case):
    exact = attempt(theirs, case, exactly=True)
    # Under a transform, PyTorch lets a mask that is too large slip through.
    if exact is None or attempt(theirs, case | {"transform": "call"}) is None:
        assert attempt(ours, case) is None
        return "refused"
    actual, forms = run(ours, case)
    # Under torch.func, PyTorch's own loses track of autocast, and may fail.
    if not case["autocast"] or case["transform"] in WITHOUT_TORCH_FUNC:
        results, their_forms = run(theirs, case)
        assert forms == their_forms
        assert [x.dtype for x in actual] == [x.dtype for x in results]

    tolerance = max(TOLERANCES.get(dtype, 2e-5) for dtype in (case["dtype"], forms[0][0]))
    for a, b in zip(actual, exact[0], strict=True):
        # Some of PyTorch's second derivatives are NaN for a row with no key.
        assert a.isfinite().all()
        a, b = a.where(b.isfinite(), 0), b.nan_to_num()
        if case["transform"] in ("call", "vmap", "functionalize"):
            assert_close(a, b, tolerance)
        elif (
            b.abs().max() < (0.2 if case["transform"] in SUMMED else 0.01) and case["dropout_p"] < 1
        ):
            # Terms of about 1 have cancelled, in a softmax's derivative or in the sum of all.
            assert_close(a, b, tolerance, scale=1)
        else:
            assert_close(a, b, 5 * tolerance)
    return "equal"


def compare_all(cases):
    outcomes = Counter()
    for case in cases:
        try:
            outcomes[compare(case)] += 1
        except BaseException as error:
            error.add_note(str(case))
            raise
    print(dict(outcomes))
    assert outcomes["equal"] > outcomes["refused"]


pytestmark = pytest.mark.filterwarnings("ignore:Lower right causal", "ignore:There is a perf")


def test_the_product_of_the_options(interpreted, request):
    count = request.config.getoption("--sdpa-cases")
    every = (dict(zip(OPTIONS, c, strict=True)) for c in itertools.product(*OPTIONS.values()))
    compare_all(every if count == "all" else sample(int(count), seed=0))


def test_a_sample_in_compiled_code(request):
    count = request.config.getoption("--sdpa-cases")
    compare_all(sample(2000 if count == "all" else int(count) // 60, seed=1))


def test_a_sample_under_torch_compile(interpreted, request):
    count = request.config.getoption("--sdpa-cases")
    cases = sample(2000 if count == "all" else int(count) // 100, seed=2)
    compare_all(case | {"transform": "backward", "compiled": True} for case in cases)


Q, K, V = tensor(2, 4, 3, 4), tensor(2, 4, 5, 4, seed=1), tensor(2, 4, 5, 4, seed=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": None}, "key must be a torch.Tensor"),
        ({"key": K.half()}, "one floating-point type"),
        ({"query": Q.long(), "key": K.long(), "value": V.long()}, "one floating-point type"),
        ({"query": Q[0, 0, 0]}, "at least 2 axes"),
        ({"query": Q[..., :3]}, "D = 3"),
        ({"query": Q[0, ..., :3]}, "query has 3 features"),
        ({"value": V[0, :, :4]}, "value has 4"),
        ({"key": K[:, :2], "value": V[:, :2]}, "pass enable_gqa=True"),
        ({"key": K[:, :3], "value": V[:, :3], "enable_gqa": True}, "3"),
        ({"key": K[:, :3], "enable_gqa": True}, "key has 3 heads"),
        ({"attn_mask": some(3, 5).long()}, "attn_mask has the type torch.int64"),
        ({"attn_mask": some(3, 5).double()}, "attn_mask has the type torch.float64"),
        ({"attn_mask": some(3, 5).numpy()}, "attn_mask must be a torch.Tensor"),
        ({"attn_mask": some(2, 5)}, "mask has .*2"),
        ({"attn_mask": some(1, 1, 1, 3, 5)}, "does not broadcast"),
        ({"attn_mask": causal_lower_right(2, 5)}, "mask has .*2"),
        ({"attn_mask": causal_upper_left(3, 5), "is_causal": True}, "is_causal must be False"),
        ({"attn_mask": some(4, 3, 5), "is_causal": True}, "not both"),
        ({"dropout_p": 1.5}, "from 0 to 1"),
        ({"dropout_p": -0.1}, "from 0 to 1"),
        ({"dropout_p": math.nan}, "from 0 to 1"),
        ({"dropout_p": None}, "dropout_p must be a number"),
        ({"is_causal": 1}, "is_causal must be True or False"),
        ({"enable_gqa": None}, "enable_gqa must be True or False"),
        ({"scale": torch.ones(1)}, "scale must be a number"),
    ],
)
def test_refusals(change, message):
    arguments = {"query": Q, "key": K, "value": V} | change
    with pytest.raises((TypeError, ValueError, RuntimeError)) as refusal:
        theirs(**arguments)
    with pytest.raises(refusal.type, match=message):
        ours(**arguments)


def assert_all_close(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        assert_close(a, b, 1e-4)


@pytest.mark.parametrize(
    ("which", "axis"), [("qkv", 0), ("qkv", 1), ("q", 2), ("kv", 2), ("qk", 3), ("v", 3)]
)
def test_empty_axes(interpreted, which, axis):
    named = {"q": Q, "k": K, "v": V}
    inputs = [x.narrow(axis, 0, 0) if name in which else x for name, x in named.items()]
    assert_all_close(backward(ours, inputs), backward(theirs, inputs))


def test_a_row_of_the_least_f64(interpreted):
    mask = torch.zeros(3, 5, dtype=torch.float64)
    mask[0], mask[1, 2:] = torch.finfo(torch.float64).min, -math.inf
    inputs = [Q.double(), K.double(), V.double(), mask]
    assert_close(ours(*inputs), theirs(*inputs))


@pytest.mark.parametrize("name", ["backward", "jvp", "vmap of grad"])
def test_a_learned_scale(interpreted, name):
    inputs, transform = [Q, torch.tensor(0.75)], TRANSFORMS[name]
    with sdpa_kernel(SDPBackend.MATH):
        expected = transform(lambda q, scale: theirs(q * scale, K, V, scale=1.0), inputs)
    assert_all_close(transform(lambda q, scale: ours(q, K, V, scale=scale), inputs), expected)


def kept(q, rate=0.5):
    """The weights after dropout, which the identity as the values lays bare."""
    return ours(q, q, torch.eye(q.shape[-2]).expand(*q.shape[:-1], -1), dropout_p=rate)


def test_dropout_follows_the_generator():
    q = torch.zeros(2, 4, 64, 16)
    torch.manual_seed(0)
    first, second = kept(q, 0.25), kept(q, 0.25)
    torch.manual_seed(0)
    assert torch.equal(first, kept(q, torch.tensor(0.25)))
    assert not torch.equal(first, second)
    assert first.eq(0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert first.max() == pytest.approx(1 / 64 / 0.75)


def test_a_learned_dropout_rate(interpreted):
    rate = torch.tensor(0.25, requires_grad=True)
    total = kept(K, rate).sum()
    assert_close(*torch.autograd.grad(total, rate), total / 0.75)


def test_dropout_under_vmap(interpreted):
    twice = K.expand(2, *K.shape)
    assert torch.equal(*torch.vmap(kept, randomness="same")(twice))
    assert not torch.equal(*torch.vmap(kept, randomness="different")(twice))
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(kept)(twice)


@pytest.mark.parametrize(
    ("backend", "budget"), [("aot_eager_decomp_partition", 0.5), ("inductor", 0.0)]
)
def test_recomputed_dropout_keeps_its_pattern(interpreted, backend, budget):
    def layer(v):
        return ours(K, K, v, dropout_p=0.5)

    torch.compiler.reset()
    with torch._functorch.config.patch(activation_memory_budget=budget):
        compiled = torch.compile(layer, backend=backend, fullgraph=True)
        identity = torch.eye(5).repeat(2, 4, 1, 1)
        weights, d_v = backward(compiled, [identity])
        assert_close(d_v, weights.mT @ direction(weights))
        assert not torch.equal(weights, backward(compiled, [identity])[0])
        if backend != "inductor":
            assert compiled(identity).eq(0).any(), "a graph with no backward pass compiles too"


def test_compiled_calls_keep_the_layout_and_the_bias(interpreted):
    def layer(attention, bias, *inputs):
        out = attention(*(x.transpose(1, 2) for x in inputs), bias)
        return out.transpose(1, 2).view(2, -1)

    inputs = [x.transpose(1, 2).contiguous() for x in (Q, K, V)]
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    bias = causal_lower_right(3, 5)
    expected = backward(functools.partial(layer, theirs, bias), inputs)
    assert_all_close(backward(functools.partial(compiled, ours, bias), inputs), expected)


def test_subclasses(interpreted):
    class Marked(torch.Tensor):
        pass

    class Diagonal(torch.Tensor):
        """A mask that is known by its class, and whose memory means nothing."""

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function is theirs:
                return theirs(*args[:3], torch.eye(3, 5, dtype=torch.bool))
            return super().__torch_function__(function, types, args, kwargs)

    traced = torch.fx.symbolic_trace(lambda q, k, v: ours(q, k, v))
    assert traced.graph.find_nodes(op="call_function", target=ours)
    out = ours(Q.as_subclass(Marked), torch.nn.Parameter(K), torch._neg_view(V))
    assert type(out) is Marked and "Recorded" in out.grad_fn.next_functions[0][0].name()
    assert_close(out, theirs(Q, K, -V))
    assert_close(ours(Q, K, V, Diagonal(3, 5)), V[:, :, :3])


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("layout", [torch.jagged, torch.strided])
@pytest.mark.parametrize("causal", [False, True])
def test_nested_tensors(interpreted, layout, causal):
    def split(q, k, v):
        return [list(q.split([3, 1, 4])), list(k.split([2, 5, 3])), list(v.split([2, 5, 3]))]

    def nested(q, k, v):
        if layout == torch.jagged:
            of_q, of_kv = torch.tensor([0, 3, 4, 8]), torch.tensor([0, 2, 7, 10])
            packed = map(torch.nested.nested_tensor_from_jagged, (q, k, v), (of_q, of_kv, of_kv))
        else:
            packed = map(torch.nested.as_nested_tensor, split(q, k, v))
        q, k, v = (x.transpose(1, 2) for x in packed)
        out = ours(q, k, v, is_causal=causal)
        assert out.layout == layout and (layout == torch.strided or out.shape == q.shape)
        return torch.cat(out.unbind(), 1)

    def apart(q, k, v):
        sequences = ([x.transpose(0, 1) for x in xs] for xs in zip(*split(q, k, v), strict=True))
        return torch.cat([theirs(*xs, is_causal=causal) for xs in sequences], 1)

    inputs = [tensor(8, 2, 4), tensor(10, 2, 4), tensor(10, 2, 4, seed=1)]
    assert_all_close(backward(nested, inputs), backward(apart, inputs))


def test_dtensors(interpreted):
    whole, batch, heads, tokens = Replicate(), Shard(0), Shard(1), Shard(2)
    product = attn.kernel(x="float[B,H,Q,D]", y="float[B,H,Q,D]")(
        lambda x, y: attn.softmax(x, 1) * y
    ).with_options(target="reference")
    grouped = functools.partial(ours, enable_gqa=True)
    two, bias = [tensor(3, 4, 3, 4), *tensor(2, 3, 2, 5, 4)], tensor(1, 4, 3, 5)
    # A function, its inputs, the placements of the first three, and those of the result.
    cases = [
        (grouped, [*two, bias], [batch, heads], [batch, heads]),
        (grouped, [*two, bias[0, 0]], [heads, heads], [heads, whole]),
        (ours, [Q, K, V, bias], [tokens, Shard(3)], [tokens, whole]),
        (functools.partial(ours, is_causal=True), [Q, K, V], [tokens, heads], [whole, heads]),
        (lambda q, s: ours(q, q, q, scale=s), [Q, torch.tensor(0.5)], [whole, batch], None),
        (product, [Q, -Q], [batch, heads], [whole, whole]),
    ]

    def sharded(mesh, function, placements, expected, *inputs):
        # A mask is replicated, and a scalar stays a plain tensor.
        places = [placements] * 3 + [[whole, whole]]
        out = function(*(spread(x, mesh, places[i]) if x.ndim else x for i, x in enumerate(inputs)))
        assert list(out.placements) == (expected or placements)
        return out.full_tensor()

    def work(mesh):
        for function, inputs, *placements in cases:
            on_ranks = functools.partial(sharded, mesh, function, *placements)
            assert_all_close(backward(on_ranks, inputs), backward(function, inputs))

        halves = DTensor.from_local(Q / 2, mesh, [Partial(), whole])
        assert_close(ours(halves, halves, halves).full_tensor(), theirs(Q, Q, Q))
        with pytest.raises(attn.Error, match="both DTensors and other tensors"):
            ours(halves, K, V)
        same = spread(torch.eye(8).repeat(2, 2, 1, 1), mesh, [whole, heads])
        return ours(same, same, same, dropout_p=0.5).to_local()

    dropped = on_a_mesh(work)
    assert torch.equal(dropped[0], dropped[2]) and not torch.equal(dropped[0], dropped[1])
