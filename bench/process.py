"""Running attn's tools and the peers."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


class RunError(Exception):
    """A program failed; the message is the end of what it said."""


def last_line(command: Sequence[object], env: Mapping[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, env=env, check=False)
    if done.returncode != 0:
        raise RunError("\n".join(done.stderr.splitlines()[-5:]) or f"status {done.returncode}")
    return done.stdout.splitlines()[-1]


class Timing(NamedTuple):
    best_ms: float
    compile_ms: float


class Limits(NamedTuple):
    """Per second, on all cores."""

    threads: int
    flops: float
    bandwidth: float


class Tools(NamedTuple):
    """attn's programs, and how long each timing repeats."""

    folder: Path
    seconds: float

    def limits(self) -> Limits:
        return Limits(**json.loads(last_line([self.folder / "attn-limits"])))

    def run(self, example: str, *flags: object) -> str:
        return last_line([self.folder / "attn-run", EXAMPLES / f"{example}.mlir", *flags])

    def time(self, example: str, *flags: object) -> Timing:
        report = json.loads(self.run(example, *flags, "--bench", "--bench-seconds", self.seconds))
        return Timing(report["best_ms"], report["compile_ms"])
