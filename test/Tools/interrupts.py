# RUN: %python %s
"""A full disk or a signal leaves the old output, and nothing else."""

import os
import resource
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness.tool import EXAMPLES

RUN = ["attn-run", EXAMPLES["projection"], "--random", "T=64,M=8,N=64", "--outputs", "out"]
COMPILE = ["attn-compile", EXAMPLES["projection"], "--sizes", "M=8,N=8", "-o", "out"]
COMPILE += ["--cpu", "native"]


class Interrupts(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        (self.folder / "out").write_text("old")

    def start(self, command, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
        return self.enterContext(subprocess.Popen(command, cwd=self.folder, text=True, **options))

    def assert_untouched(self):
        self.assertEqual([path.name for path in self.folder.rglob("*")], ["out"])
        self.assertEqual((self.folder / "out").read_text(), "old")

    def has_output_open(self, process):
        files = Path(f"/proc/{process.pid}/fd").iterdir()
        return any(self.folder in Path(os.path.realpath(file)).parents for file in files)

    def test_signals(self):
        slow = [*RUN, "--target", "reference", "--bench", "--bench-seconds", "600"]
        for command in (slow, [*COMPILE, "--grad", "--cpu", "native,native,native,native"]):
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                with self.subTest(tool=command[0], signal=number):
                    # A job in the background inherits signals that are ignored.
                    process = self.start(["env", "--default-signal", *command])
                    while process.poll() is None and not self.has_output_open(process):
                        time.sleep(0.002)
                    process.send_signal(number)
                    self.assertEqual(process.wait(), -number)
                    self.assert_untouched()

    def test_a_disk_that_fills(self):
        """The cache is on the same disk, and its entries do not fit either."""
        cache = {"ATTN_CACHE_DIR": str(self.folder), "ATTN_CACHE_MB": "1"}
        for command in (RUN, COMPILE):
            with self.subTest(command[0]):
                process = self.start(
                    command,
                    env=os.environ | cache,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (32, 32)),
                )
                self.assertIn("error: cannot write out", process.stderr.read())
                self.assertEqual(process.wait(), 1)
                # LLVM's OpenMP, which may stand in for GCC's, could not size its file either.
                # Left empty, that would crash the next process that gets this id.
                for path in Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_{process.pid}_*"):
                    path.unlink()
                self.assert_untouched()

    def test_no_room_for_the_header(self):
        process = self.start([*COMPILE, "--header", "/dev/full"])
        self.assertIn("No space left", process.stderr.read())
        self.assertEqual(process.wait(), 1)
        self.assert_untouched()

    def test_no_room_for_what_is_printed(self):
        with open("/dev/full", "w") as full:
            process = self.start([*RUN, "--target", "reference", "--check"], stdout=full)
        self.assertIn("cannot write to standard output", process.stderr.read())
        self.assertEqual(process.wait(), 1)
        self.assert_untouched()

    def test_a_private_file_stays_private(self):
        (self.folder / "out").chmod(0o600)
        self.assertEqual(self.start([*RUN, "--target", "reference"]).wait(), 0)
        (out,) = self.folder.iterdir()
        self.assertGreater(out.stat().st_size, 64 * 64 * 4)
        self.assertEqual(out.stat().st_mode & 0o777, 0o600)


unittest.main()
