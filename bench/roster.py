"""Installs and starts each peer when it is first needed, and remembers those that cannot run."""

import json
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from peers import Peer
from process import Resident, RunError

HERE = Path(__file__).resolve().parent


def install(part: str) -> str:
    """Returns the Python that has it."""
    done = subprocess.run(
        [HERE / "peers/install", part], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise RunError(done.stderr)
    return done.stdout.strip()


class Roster:
    def __init__(self, environment: dict[str, str], seconds: float) -> None:
        self.environment, self.seconds = environment, seconds
        self.residents: dict[Peer, Resident] = {}
        self.versions: dict[Peer, str] = {}
        self.absences: dict[Peer, str] = {}
        """Why a peer cannot be installed, or cannot start on this machine."""

    def close(self) -> None:
        while self.residents:
            self.residents.popitem()[1].close()

    def release(self, peers: Iterable[Peer]) -> None:
        for peer in self.residents.keys() & peers:
            with suppress(RunError):  # It will be started again.
                self.ask(peer, "release")

    def start(self, peer: Peer) -> bool:
        """Whether the peer is now running."""
        if peer not in self.residents and peer not in self.absences:
            stage = "be installed"
            try:
                command = [install(peer.part), HERE / "peer.py", peer.module, peer.function]
                stage = "start"
                self.residents[peer] = Resident(command, self.environment, self.seconds)
                self.versions[peer] = self.ask(peer, "version")
            except RunError as error:
                self.absences[peer] = f"{peer.title} cannot {stage} here: {error.last_line}"
                print(f"{peer.title} cannot {stage} here: {error}", file=sys.stderr)
        return peer in self.residents

    def ask(self, peer: Peer, *request: object) -> Any:
        """Calls a method of the Server in peer.py. Raises RunError if the process ends."""
        if peer not in self.residents:
            raise RunError("its process has ended")
        try:
            return json.loads(self.residents[peer].ask(json.dumps(request, default=str)))
        except RunError:
            self.residents.pop(peer).close()
            raise
