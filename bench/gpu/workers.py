"""Long-lived processes that compile side by side and then time one at a time.

A job is timed by the process that compiled it. A fault or a hang costs only that process.
"""

import importlib
import multiprocessing
import queue
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from jobs import Figures, Job


class JobError(Exception):
    pass


def serve(pipe: Connection) -> None:
    """Answers with a value, or with a failure and whether the GPU still works for this process."""
    measure = importlib.import_module("measure")
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((getattr(measure, function)(*arguments), None, True))
        except Exception as error:  # noqa: BLE001 (whatever a peer raises)
            try:
                with measure.deadline(measure.RUN_SECONDS):
                    measure.synchronize()
                usable = True
            except RuntimeError:
                usable = False
            pipe.send((None, f"{type(error).__name__}: {error}"[:400], usable))


class Worker:
    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()

    def ask(self, function: str, *arguments: object) -> Any:
        try:
            self.pipe.send((function, arguments))
            value, failure, usable = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            status = self.process.exitcode
            failure = "timed out" if status == -signal.SIGALRM else f"crashed with status {status}"
            usable = False
        if not usable:
            self.stop()
            self.start()
        if failure:
            raise JobError(failure)
        return value


class Workers:
    def __init__(self, count: int) -> None:
        self.all = [Worker() for _ in range(count)]
        self.homes: dict[Job, Worker] = {}
        self.failed: set[Job] = set()

    def _ask(self, worker: Worker, function: str, job: Job) -> Any:
        try:
            return worker.ask(function, job)
        except JobError as error:
            self.failed.add(job)
            print(f"FAILED {job}: {error}\n", end="", file=sys.stderr, flush=True)
            return None

    def prepare(self, jobs: Sequence[Job]) -> None:
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self.all:
            idle.put(worker)

        def prepare_one(job: Job) -> None:
            worker = self.homes[job] = idle.get()
            self._ask(worker, "prepare", job)
            idle.put(worker)

        with ThreadPoolExecutor(len(self.all)) as threads:
            list(threads.map(prepare_one, jobs))

    def measure(self, job: Job) -> Figures | None:
        if job in self.failed:
            return None
        figures: Figures | None = self._ask(self.homes.get(job, self.all[0]), "measure", job)
        return figures

    def close(self) -> None:
        for worker in self.all:
            worker.process.kill()
