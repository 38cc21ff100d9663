"""Loading the libraries that `install` builds."""

import ctypes
import os
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"


def load_library(path: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(os.environ.get("ATTN_BENCH_PEERS") or BUILD / "peers") / path))
