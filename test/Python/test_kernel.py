import math
import os
import pickle
import struct
import threading
import time
import tracemalloc
import zlib
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from common import APPEND, ROOT, assert_close, causal_attention, example, normal, qkv
from harness.editors import save_every_way

import attn

causal = example("causal")


def test_call_by_position_and_by_name():
    q, k, v = qkv()
    out = causal(q=q, v=v, k=k)
    assert type(out) is np.ndarray
    assert_close(out, causal_attention(np, q, k, v))
    assert np.array_equal(causal(q, k, v=v), out)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision(dtype):
    inputs = [x.astype(dtype) for x in qkv()]
    out = causal(*inputs)
    assert out.dtype == dtype
    expected = causal_attention(np, *(x.astype(np.float32) for x in inputs))
    assert_close(out.astype(np.float32), expected, 2e-2)


def test_views_are_read_where_they_lie():
    q, k, v = qkv(queries=1, keys=20000)
    k, v = k[:, :, ::-1], np.broadcast_to(v[:1], v.shape)
    assert_close(causal(q, k, v), causal_attention(np, q, k, v))
    tracemalloc.start()
    causal(q, k, v)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < k.nbytes / 100


def test_scalars_of_every_kind():
    window, softcap, inputs = example("window"), example("softcap"), qkv()
    for width in (np.int64(5), np.array(5, np.int32)):
        assert np.array_equal(window(*inputs, width), window(*inputs, 5))
    for cap in (2, np.float16(2), np.int32(2)):
        assert np.array_equal(softcap(*inputs, cap), softcap(*inputs, 2.0))
    with pytest.raises(attn.Error, match="width must be an integer"):
        window(*inputs, 5.0)
    with pytest.raises(attn.Error, match="width does not fit in 64 bits"):
        window(*inputs, 1 << 64)


def test_update_in_place_and_named_results():
    append, cache, k = attn.compile(APPEND), np.zeros((5, 3), np.float32), normal(2, 3)
    results = append(cache, k, 1)
    assert results.next == 3 and not cache.any()
    assert append.into(new_cache=cache)(cache, k, 1).new_cache is cache
    assert np.array_equal(cache, results.new_cache) and np.array_equal(cache[1:3], k)

    with pytest.raises(attn.Error, match="out of range"):
        append.into(new_cache=cache)(cache, k, 4)
    assert np.array_equal(cache, results.new_cache)
    cache.flags.writeable = False
    with pytest.raises(attn.Error, match="const data"):
        append.into(new_cache=cache)(cache, k, 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda q, k, v: causal(q, k, v[:, :, 1:]), attn.Error, "k has T = 23 but v has T = 22"),
        (lambda q, k, v: causal(q, k), TypeError, "v is missing; the inputs are q, k, v"),
        (lambda q, k, v: causal(q, k, v, v), TypeError, "4 inputs were given"),
        (lambda q, k, v: causal(q, k, key=v), TypeError, "no input named 'key'"),
        (lambda q, k, v: causal(q, k, v, q=q), TypeError, "q was given twice"),
        (lambda q, k, v: causal(q, None, v), TypeError, "k must be a numpy.ndarray or a number"),
        (lambda q, k, v: causal(q.astype(">f4"), k, v), attn.Error, "q has the type >f4"),
        (lambda q, k, v: causal(q[(None,) * 9], k, v), attn.Error, "q has more than 12 axes"),
        (lambda q, k, v: causal.into(out=q)(q, k, v), attn.Error, "shares memory"),
        (lambda q, k, v: causal.into(out=1.0), TypeError, "out must be an array"),
        (lambda q, k, v: causal.into(o=q), TypeError, "no result named 'o'"),
        (lambda *_: attn.compile("attn.graph @f(", name="f.mlir"), attn.Error, "f.mlir:1:"),
        (lambda *_: example("nothing"), FileNotFoundError, "nothing.mlir"),
        (lambda *_: example("causal", target="tpu"), attn.Error, "no target 'tpu'"),
        (lambda *_: example("causal", thread=1), TypeError, "no option 'thread'"),
        (lambda *_: example("causal", threads=None), TypeError, "threads must be an integer"),
        (lambda *_: example("causal", gpu=0), TypeError, "gpu must be the name of an arch"),
        (lambda *_: attn.compile("window.mlir"), attn.Error, "use attn.load"),
        (lambda *_: attn.compile(ROOT / "window.mlir"), attn.Error, "use attn.load"),
        (lambda *_: attn.compile(lambda x: x), TypeError, "use attn.kernel"),
        (lambda *_: attn.load(APPEND), attn.Error, "use attn.compile"),
        (lambda *_: causal.gradient(0), TypeError, "take names"),
        (lambda q, k, v: causal(q, k, v, out=q), TypeError, r"kernel.into\(out="),
        (lambda q, k, v: causal(q, k, v, threads=1), TypeError, "with_options"),
        (lambda q, k, v: causal(q, np.ma.array(k), v), TypeError, "k.filled"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(*qkv())


@pytest.mark.parametrize(
    ("slip", "cure"),
    [
        (lambda x: x / math.sqrt(x.shape[-1]), "attn.sqrt"),
        (lambda x: x / np.sqrt(x.shape[-1]), "attn.sqrt"),
        (lambda x: np.einsum("nt->tn", x), "attn.einsum"),
        (lambda x: x @ x, "attn.einsum"),
        (lambda x: x.T, "attn.rearrange"),
        (lambda x: x.softmax(-1), "attn.softmax"),
        (lambda x: max(x, 0), "attn.maximum"),
        (lambda x: range(x.shape[0]), "attn.map"),
        (lambda x: len(x), r"x.shape\[0\]"),
        (lambda x: x.__setitem__((0, 0), 1), "attn.update"),
        (lambda x: np.ones(3) * x, "only come in as inputs"),
    ],
)
def test_slips_in_a_function_name_their_cure(slip, cure):
    with pytest.raises((TypeError, AttributeError), match=cure):
        attn.kernel(x="float[N,T]")(slip)


def test_numpys_scalars_are_operands():
    kernel = attn.kernel(x="float[N]")(lambda x: (np.float32(2) - x) * (np.int8(1) < x))
    assert kernel.with_options(target="reference")(np.float32([1, 5])).tolist() == [0, -3]


@attn.kernel(x="float[N]", keep="bool[N]", negate="bool")
def choose(x, keep, negate):
    return attn.where(keep, attn.where(negate, -x, x), 0)


@pytest.mark.parametrize("library", ["numpy", "jax", "jit"])
def test_numbers_for_booleans(library):
    call = kernel = choose.with_options(target="reference")
    xp = np if library == "numpy" else pytest.importorskip("jax.numpy")
    if library == "jit":
        call = pytest.importorskip("jax").jit(kernel)
    x = xp.asarray([1, 2, 3], np.float32)
    for keep in (np.int16([2, 0, 1]), np.uint8([255, 0, 1]), np.float16([1, 0, 1])):
        assert call(x, xp.asarray(keep), 1).tolist() == [-1, 0, -3]
    for additive in (np.float32([0, -np.inf, 0]), np.int32([0, -10000, 0]), np.float32([0, 0, 0])):
        with pytest.raises((RuntimeError, ValueError), match="pass `keep == 0`"):
            call(x, xp.asarray(additive), False).tolist()
    with pytest.raises(TypeError, match=r"keep must be a .* or a number, not None;"):
        kernel(x, None, False)


def test_warnings_include_those_of_derived_kernels():
    @attn.kernel(q="float[Q,D]", k="float[T,D]")
    def scanned(q, k):
        along = attn.scan("sum", attn.einsum("qd,td->qt", q, k), 1)
        return attn.einsum("qt,td->qd", attn.scan("sum", along, 0), k)

    x, gradient = normal(20, 16), scanned.gradient("q")
    assert scanned.warnings == []
    gradient(x, x, x)
    assert scanned.warnings == gradient.warnings != []


@pytest.mark.parametrize("target", ["reference", "cuda-sim"])
def test_targets(target):
    inputs = qkv(queries=3, keys=5)
    assert_close(causal.with_options(target=target)(*inputs), causal_attention(np, *inputs))


def test_new_lengths_compile_nothing():
    kernel = example("causal", cache=False)
    for length in range(20, 40):
        kernel(*qkv(length, length))
    assert kernel.statistics.compilations == 1
    assert "sweep" in kernel.explain(*qkv())


def test_other_threads_run_during_a_call():
    kernel, inputs = causal.with_options(threads=1), qkv(3000, 3000)
    kernel(*qkv())
    span, ticks = [], []
    thread = threading.Thread(
        target=lambda: span.extend([time.monotonic(), kernel(*inputs), time.monotonic()])
    )
    thread.start()
    while thread.is_alive():
        ticks.append(time.monotonic())
        time.sleep(0.0005)
    assert sum(span[0] < tick < span[2] for tick in ticks) > 3


def test_threads_share_a_kernel():
    calls = [qkv(length, length) for length in range(10, 40)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, out in zip(calls, pool.map(lambda x: causal(*x), calls), strict=True):
            assert_close(out, causal_attention(np, *inputs))


def test_gradient_and_tangent_agree():
    q, k, v = qkv()
    d_out, t_q = normal(*q.shape, seed=3), normal(*q.shape, seed=4)
    d_q = causal.gradient("q")(q, k, v, d_out=d_out).d_q
    t_out = causal.tangent("q")(q, k, v, t_q=t_q).t_out
    assert_close(np.vdot(d_q, t_q), np.vdot(d_out, t_out), 1e-4)


def test_pickle():
    assert np.array_equal(pickle.loads(pickle.dumps(causal))(*qkv()), causal(*qkv()))


def test_mask_picture():
    picture = example("window").show_mask(*qkv(3, 5), width=2)
    assert repr(picture).splitlines() == ["m: [2, 4, 3, 5], 40% kept", ".##..", "..##.", "...##"]
    png = b64decode(picture._repr_html_().split("base64,")[1].split('"')[0])
    assert struct.unpack(">II", png[16:24]) == (5, 3)
    pixels = np.frombuffer(zlib.decompress(png[41:]), np.uint8).reshape(3, 6)[:, 1:]
    assert np.array_equal(pixels < 128, picture[1, 2].masks[0])
    with pytest.raises(attn.Error, match="@dense has no mask"):
        example("dense").show_mask(*qkv())


def test_mask_picture_joins_a_chain_of_masks():
    @attn.kernel(s="float[B,H,Q,T]", allowed="bool[T]")
    def chain(s, allowed):
        return attn.softmax(attn.mask(attn.call("causal", s) * 2, allowed, -1e30))

    allowed = np.arange(300) % 7 != 0
    picture = chain.show_mask(normal(1, 2, 200, 300), allowed)
    assert len(picture.masks) == 1
    assert np.array_equal(picture[0, 1].masks[0], np.tri(200, 300, 100, bool) & allowed)
    assert len(repr(picture).splitlines()) == 65


def test_a_spec_as_editors_save_it(tmp_path):
    expected = example("causal", target="reference")(*qkv())
    path = tmp_path / os.fsdecode("d'été ".encode() + b"\xe9.mlir")
    for content in save_every_way((ROOT / "examples/causal.mlir").read_text()).values():
        path.write_bytes(content)
        kernel = attn.load(path, target="reference")
        assert np.array_equal(kernel(*qkv()), expected)
        assert attn.compile(kernel.text).name == "causal"
    assert attn.compile("\ufeff" + kernel.text, target="reference").show_mask(*qkv())


def test_limits(monkeypatch):
    with pytest.raises(attn.Error, match="limit of 1 MiB"):
        attn.load("/dev/zero")
    with pytest.raises(attn.Error, match="has an unexpected"):
        attn.compile(APPEND.replace('""', '"é"'))

    outer = attn.compile("""attn.graph @f(%x: f32[N]) -> (a, b) {
      %y = attn.map "mn" (%x[m] * %x[n])
      attn.return %y, %y }""")
    with open("/proc/self/statm") as file:
        resident = int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
    monkeypatch.setenv("ATTN_MEMORY_MB", str(resident + 1000))
    with pytest.raises(attn.Error, match="out of memory: 550 MiB"):
        outer(np.ones(12000, np.float32))
