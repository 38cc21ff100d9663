"""Signals, threads, forks, warnings and a GPU's workspaces, as Python sees them."""

import os
import signal
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jax
import numpy as np
import pytest
import torch
from common import example, normal

import attn
from attn import _core
from attn._kernel import DTYPES

causal = example("causal")


@contextmanager
def signalled(handler):
    """Sends SIGINT once the process has worked for a while, and yields the time of that."""
    sent = []

    def send(start):
        while time.process_time() < start + 0.2:
            time.sleep(0.01)
        sent.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, handler)
    sender = threading.Thread(target=send, args=[time.process_time()])
    sender.start()
    try:
        yield sent
    finally:
        sender.join()
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("convert", [np.asarray, jax.numpy.asarray])
def test_ctrl_c_ends_a_long_call(convert):
    x = convert(normal(1, 1, 400_000, 16))
    expected = causal(*[x[:, :, :100]] * 3)
    with signalled(signal.default_int_handler) as sent, pytest.raises(KeyboardInterrupt) as raised:
        causal(x, x, x)
    assert raised.value.__context__ is None
    assert time.process_time() - sent[0] < 0.5 * os.cpu_count()
    np.testing.assert_array_equal(causal(*[x[:, :, :100]] * 3), expected)


def test_a_handler_that_returns_lets_the_call_finish():
    x, small, seen = normal(1, 1, 30_000, 16), [normal(1, 1, 100, 16)] * 3, []
    expected = causal(x[:, :, -100:], x, x)
    with signalled(lambda *_: seen.append(causal(*small))):
        while not seen:
            out = causal(x, x, x)
    np.testing.assert_array_equal(seen[0], causal(*small))
    assert abs(out[:, :, -100:] - expected).max() <= 2e-5 * abs(expected).max()


@pytest.mark.filterwarnings("ignore:os.fork")
def test_a_child_forked_during_a_compilation_compiles():
    with ThreadPoolExecutor() as pool:
        pool.submit(causal, *np.ones((3, 1, 1, 64, 20), np.float32))
        time.sleep(0.02)
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(int(abs(causal(*np.ones((3, 1, 1, 64, 8), np.float32)) - 1).max() > 2e-5))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_a_new_thread_follows_set_num_threads(convert):
    x = convert(normal(1, 16, 64, 16))
    causal(x, x, x)

    def count_new_threads():
        before = set(os.listdir("/proc/self/task"))
        causal(x, x, x)
        return len(set(os.listdir("/proc/self/task")) - before)

    usual = torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            with ThreadPoolExecutor() as pool:
                assert pool.submit(count_new_threads).result() == threads - 1
    finally:
        torch.set_num_threads(usual)


# Only its gradient stores scores whole, since that of the bias may have to be summed.
SCANNED = """
attn.graph @NAME(%q: float[Q,D], %k: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %along = attn.scan sum "qt" %s over "t"
  %run = attn.scan sum "qt" %along over "q"
  %o = attn.einsum "qt,td->qd" %run, %k
  attn.return %o
}"""


def catch_warnings(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [each for each in caught if each.category is _core.CompilerWarning]


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, jax.numpy.asarray])
def test_scores_stored_whole_warn_once(convert, tmp_path, monkeypatch):
    monkeypatch.setenv("ATTN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("ATTN_CACHE_MB", "8")
    spec = SCANNED.replace("NAME", tmp_path.name)
    x, longer = convert(normal(20, 4)), convert(normal(30, 4))
    assert catch_warnings(lambda: attn.compile(spec)(*[np.asarray(x)] * 2))
    kernel = attn.compile(spec)
    caught = catch_warnings(lambda: np.asarray(kernel(x, x)))
    assert [each.filename for each in caught] == [__file__] * 2
    first, second = sorted(str(each.message) for each in caught)
    assert "%along is stored whole, as [Q,T]" in first and "%run is stored whole" in second
    assert kernel.statistics.compilations == 0
    assert not catch_warnings(lambda: (kernel(longer, x), kernel(x[:1], x)))


def test_a_warning_can_be_an_error():
    with warnings.catch_warnings(), pytest.raises(_core.CompilerWarning, match="stored whole"):
        warnings.simplefilter("error")
        attn.compile(SCANNED)(normal(20, 4), normal(20, 4))


def test_a_kernel_warns_while_jax_traces():
    kernel = attn.compile(SCANNED.replace("NAME", "for_jax"))
    x = jax.numpy.asarray(normal(20, 4))
    assert catch_warnings(lambda: jax.eval_shape(kernel, x, x))


class OnSimulator:
    """What attn reads of a CUDA tensor. The simulator's memory is the host's."""

    is_cpu, is_cuda = False, True

    def __init__(self, values):
        size = values.nbytes
        room = np.empty(size + 256, np.uint8)
        self.array = room[-room.ctypes.data % 256 :][:size].view(values.dtype).reshape(values.shape)
        self.array[...] = values
        self.dtype, self.shape = values.dtype, values.shape

    def stride(self):
        return tuple(step // self.array.itemsize for step in self.array.strides)

    def data_ptr(self):
        return self.array.ctypes.data

    def get_device(self):
        return 0


def test_a_gpu_call_takes_the_frameworks_memory_and_reports_a_bad_index():
    spec = """
    attn.graph @pick(%x: float[N], %at: i32[M]) -> (out) {
      %sums = attn.scan sum "n" %x over "n"
      %o = attn.map "m" (%sums[%at[m]])
      attn.return %o
    }"""
    workspaces = []

    def empty(shape, dtype, gpu):
        tensor = OnSimulator(np.zeros(shape, dtype))
        if dtype == np.uint8:
            workspaces.append(weakref.ref(tensor))
        return tensor

    library = _core.ArrayLibrary(OnSimulator, DTYPES, empty, lambda gpu: (0, False), empty)
    kernel = attn.compile(spec, target="cuda-sim")

    def pick(*at):
        inputs = OnSimulator(np.float32([1, 2, 3, 4])), OnSimulator(np.int32(at))
        return kernel._native.call(library, inputs, ())[0].array

    assert list(pick(3, 0)) == [10, 1]
    assert [workspace() for workspace in workspaces] == [None]
    assert np.isnan(pick(3, 4)).all()
    with pytest.raises(attn.Error, match=r"an earlier call of pick .* out of range"):
        pick(3, 0)

    pick(3, 4)
    with pytest.raises(attn.Error, match="out of range"):
        kernel.wait()
    kernel.wait()
