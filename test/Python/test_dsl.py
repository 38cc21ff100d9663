import numpy as np
import pytest
from common import assert_close, example, normal, qkv

import attn


def evaluate(function, x):
    return attn.kernel(x="float[N,T]")(function).with_options(target="reference")(x)


def test_ops_on_a_table_made_only_from_indices():
    def averages(x):
        counts = attn.reduce("sum", attn.map(x.shape, lambda i, j: j <= i), -1)
        decay = attn.softmax(attn.map(x.shape, lambda j: -1.0 * j))
        return attn.map(x.shape, lambda i, j: x[i, j] * decay[i, j] / counts[i])

    x, decay = normal(3, 6), np.exp(-np.arange(6))
    assert_close(evaluate(averages, x), x * decay / decay.sum() / np.arange(1, 4)[:, None])


def test_present_keeps_what_both_terms_of_a_sum_do():
    def both(x):
        total = attn.mask(x, lambda j: j < 4) + attn.mask(x, lambda j: j > 1)
        return attn.mask(total, attn.present(total))

    x = normal(2, 6)
    assert_close(evaluate(both, x), 2 * x * [0, 0, 1, 1, 0, 0])


def test_scatter():
    x = normal(3, 6)
    out = evaluate(lambda x: attn.scatter(x, [x.shape[0], 4], [lambda i, _: i, lambda j: j % 4]), x)
    assert_close(out, x[:, :4] + np.pad(x[:, 4:], [(0, 0), (0, 2)]))


def test_a_scan_in_segments():
    def sums(x):
        return attn.scan("sum", x, 1, segments=attn.map(x.shape, lambda j: j % 3 == 0))

    x = normal(2, 6)
    assert_close(evaluate(sums, x), x.reshape(2, 2, 3).cumsum(-1).reshape(2, 6))


@pytest.mark.parametrize(("stream", "kept"), [(None, 0.25), (3, 0.5)])
def test_dropouts_are_independent_unless_they_share_a_stream(stream, kept):
    def twice(x):
        return attn.dropout(attn.dropout(x, 0.5, 1, stream=stream), 0.5, 1, stream=stream)

    assert (evaluate(twice, np.ones((100, 100), "f4")) != 0).mean() == pytest.approx(kept, abs=0.02)


def test_a_variant_matches_its_spec():
    @attn.kernel(q="float[B,H,Q,D]", k="float[B,G,T,D]", v="float[B,G,T,E]", width="i32")
    def window(q, k, v, width):
        s = attn.einsum("b(gr)qd,bgtd->b(gr)qt", q, k) / attn.sqrt(q.shape[-1])
        offset = k.shape[2] - q.shape[2]
        m = attn.mask(s, lambda i, j: (j <= i + offset) & (i + offset - j < width))
        return attn.einsum("b(gr)qt,bgte->b(gr)qe", attn.softmax(m), v)

    assert_close(window(*qkv(), width=5), example("window")(*qkv(), 5))


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, i: (1 - x) * 2 + 3 / (x * x + 1) - abs(x) ** 1.5 + 2**-x,
        lambda x, i: (i - 7) // 2 + (i - 7) % 3 + 100 // (i + 1) + 100 % (i + 1),
        lambda x, i: ((i & 5) | (i << 3)) ^ (64 >> i) ^ ~i,
        lambda x, i: ((x > 0) & (i != 2)) | (~(x >= -1) ^ (i == 3)),
        lambda x, i: (i > 1) & (np.float32(0.5) * x <= 0) & True,
    ],
)
def test_operators_are_numpys(formula):
    x = normal(3, 6)
    out = evaluate(lambda x: attn.map(x.shape, lambda i: formula(x, i)), x)
    expected = np.broadcast_to(formula(x, np.arange(6)), x.shape)
    assert out.dtype.kind == expected.dtype.kind
    assert_close(out.astype(float), expected.astype(float))


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (lambda x: attn.reduce("max", x, 0), lambda x: x.max(0)),
        (lambda x: attn.reduce("sum", x, (0, 1)), np.sum),
        (lambda x: attn.scan("sum", x, 1, exclusive=True), lambda x: x.cumsum(1) - x),
        (lambda x: attn.scan("sum", x, 0, reverse=True), lambda x: x[::-1].cumsum(0)[::-1]),
        (lambda x: attn.slice(x, 1, x.shape[1] // 2), lambda x: x[:, 3:]),
        (lambda x: attn.slice(x, 1, 1, attn.minimum(x.shape[1], 4)), lambda x: x[:, 1:4]),
        (lambda x: attn.pad(x, 0, 1, 0, 2.0), lambda x: np.vstack([np.full(6, 2), x])),
        (lambda x: attn.reduce("max", attn.pad(x - 9, 1, 1, 1, None), 1), lambda x: x.max(1) - 9),
        (lambda x: attn.concat([x, -x], 1), lambda x: np.hstack([x, -x])),
        (
            lambda x: attn.rearrange("n(tl)->tnl", x, l=2),
            lambda x: x.reshape(3, 3, 2).swapaxes(0, 1),
        ),
        (
            lambda x: attn.map([attn.exact_div(x.shape[1], 2)], lambda t: x[1, 2 * t]),
            lambda x: x[1, ::2],
        ),
        (lambda x: attn.map([attn.ceildiv(x.shape[1], 4)], x[0, 0]), lambda x: x[0, [0, 0]]),
        (
            lambda x: attn.where(x > 0, attn.log1p(x), attn.maximum(x, -1)),
            lambda x: np.where(x > 0, np.log1p(abs(x)), x.clip(-1)),
        ),
        (lambda x: attn.cast(x * 3, "i8"), lambda x: (x * 3).astype(np.int8)),
        (lambda x: attn.mask(x, x > 0, lambda t: t), lambda x: np.where(x > 0, x, np.arange(6))),
        (lambda x: attn.joint_softmax(x, (x, 1))[1], lambda x: np.log(2 * np.exp(x).sum(1))),
        (
            lambda x: attn.update(lambda n, t: x[n, 5 - t], x, lambda t: t < 3),
            lambda x: x[:, [0, 1, 2, 2, 1, 0]],
        ),
        (lambda x: attn.dropout(x, 1.0, 7), np.zeros_like),
    ],
)
def test_ops(ours, numpys):
    x = normal(3, 6)
    assert_close(evaluate(ours, x), numpys(x))


def test_stop_gradient():
    x = normal(3, 6)
    kernel = attn.kernel(x="float[N,T]")(lambda x: x * attn.stop_gradient(x))
    assert_close(kernel.gradient()(x, np.ones_like(x)).d_x, x)


def test_named_and_typed_results():
    @attn.kernel(scale="f32[D|1]", x="float[...,D]")
    def two(x, scale):
        return {"scaled": (x * scale).named("product"), "half": (x, "f16")}

    x = normal(2, 3, 4)
    results = two(x, np.float32([2]))
    assert np.array_equal(results.scaled, 2 * x) and results.half.dtype == np.float16
    assert "%product" in two.text


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x + attn.rearrange("nt->tn", x), attn.Error, r"test_dsl.py:\d+: .*broadcast"),
        (lambda x: attn.mask(x, lambda i, j: 0 < j < i), TypeError, r"\(a < b\) & \(b < c\)"),
        (lambda x: x + np.ones(3), TypeError, "only come in as inputs"),
        (lambda x: x[:, 0], TypeError, "attn.slice"),
        (lambda x: attn.cast(x, "half"), attn.Error, "no type 'half'"),
        (lambda x: (x, x), TypeError, "a dict of values"),
        (lambda x: attn.mask(x, lambda i: 1 // 0), ZeroDivisionError, "zero"),
    ],
)
def test_errors(function, error, message):
    with pytest.raises(error, match=message):
        attn.kernel(x="float[N,T]")(function)


def test_a_bad_declaration_is_quoted():
    with pytest.raises(attn.Error, match=r"%x: flaot\[N\]"):
        attn.kernel(x="flaot[N]")(lambda x: x)
