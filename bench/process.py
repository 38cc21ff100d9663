"""Running attn's tools and the peers."""

import json
import os
import select
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from contender import Timing

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
# What every contender runs under, attn included.
CONDITIONS = os.environ | {
    # A scheduler can leave two threads on one core for longer than a short timing lasts.
    "OMP_PROC_BIND": "true",
    # malloc takes huge pages and keeps what is freed, so a call that allocates meets no page fault.
    # Only the first arena can keep a large block.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
    f":glibc.malloc.arena_max=1:glibc.malloc.trim_threshold={16 << 30}",
    # These stop OpenVINO and ONNX Runtime from sending usage reports.
    "CI": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}
# These would hold a peer's BLAS to the kernels of another processor.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    CONDITIONS.pop(name, None)


class RunError(Exception):
    """A program failed; the message is the end of what it said."""

    def __init__(self, said: str) -> None:
        super().__init__("\n".join(said.splitlines()[-5:]))
        self.last_line = said.strip().rpartition("\n")[2]


def last_line(command: Sequence[object]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=CONDITIONS, check=False)
    if done.returncode != 0:
        raise RunError(done.stderr or f"status {done.returncode}")
    return done.stdout.rstrip().rpartition("\n")[2]


class Resident:
    """A process that answers each line with a line, so that it starts only once.

    It is stopped between answers: an idle thread pool spins, and would slow the next contender.
    """

    def __init__(self, command: Sequence[object], env: Mapping[str, str], seconds: float) -> None:
        """`seconds` is how long a timing repeats. An answer may also wait for a compiler."""
        self.patience = seconds + 180
        self.log = TemporaryFile("w+")  # noqa: SIM115
        # In a group of its own, it is hung up on if we die while it is stopped.
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=CONDITIONS | dict(env),
            text=True,
            process_group=0,
        )

    def ask(self, line: str) -> str:
        """Raises RunError if the process ends, or hangs, instead."""
        assert self.process.stdin and self.process.stdout
        os.killpg(self.process.pid, signal.SIGCONT)
        print(line, file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], self.patience)[0]:
            raise RunError(f"no answer in {self.patience:.0f} s")
        answer = self.process.stdout.readline()
        if not answer:
            self.log.seek(0)
            said, status = self.log.read(), self.process.wait()
            raise RunError(f"{said.rstrip()} ({signal.strsignal(-status)})" if status < 0 else said)
        os.killpg(self.process.pid, signal.SIGSTOP)
        return str(answer)

    def close(self) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.log.close()


class Limits(NamedTuple):
    """Per second, on all cores."""

    threads: int
    flops: dict[str, float]
    """By the type of the operands."""
    bandwidth: float


class Tools(NamedTuple):
    """attn's programs, and how long each timing repeats."""

    folder: Path
    seconds: float

    def limits(self, bytes_read: float) -> Limits:
        """The bandwidth is that of reading so many bytes repeatedly, from wherever they fit."""
        command = [self.folder / "attn-limits", self.seconds / 2, round(bytes_read)]
        return Limits(**json.loads(last_line(command)))

    def run(self, example: str | Path, *flags: object) -> str:
        spec = example if isinstance(example, Path) else EXAMPLES / f"{example}.mlir"
        return last_line([self.folder / "attn-run", spec, *flags])

    def time(self, example: str | Path, *flags: object) -> Timing:
        report = json.loads(self.run(example, *flags, "--bench", "--bench-seconds", self.seconds))
        return Timing(report["best_ms"], report["compile_ms"])
