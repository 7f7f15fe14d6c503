"""The launchers of a job's machines watch each other, which torchrun's do not.

Its c10d rendezvous has a heartbeat too, but reads it only when the group forms. While its own ranks
live, a launcher never learns that another machine is lost, and they would wait for it without end.
"""

import os
import signal
import threading
import time
from datetime import timedelta

from torch.distributed import DistError, TCPStore

from mmvqa.errors import UserError

_SECONDS_BETWEEN_BEATS = 0.5
_SILENT_SECONDS = 60.0
_JOIN_SECONDS = 600
# Lets a job that has just finished, or a rank that knows the cause, end by itself.
_GRACE_SECONDS = 3.0
_FAILURE = "mmvqa/failure"
_FIRST_NODE_LOST = "node 0 no longer answers.", 1


class NodeWatch:
    """Sends this process SIGTERM once another machine's launcher fails or falls silent.

    Before the process group starts, nothing else connects the machines' ranks.
    """

    def __init__(self, address: str, port: int, node: int, nodes: int) -> None:
        self.node, self.nodes = node, nodes
        self._failure: tuple[str, int] | None = None
        self._done = threading.Event()
        try:
            # torchrun's own store shares this one's server.
            self._store = TCPStore(
                address,
                port,
                is_master=node == 0,
                timeout=timedelta(seconds=_JOIN_SECONDS),
                multi_tenant=True,
            )
            self._join()
        except DistError as error:
            raise UserError(
                f"The machines cannot meet at {address}:{port}: {str(error).splitlines()[0]}\n"
                "Start each with the same NNODES, MASTER_ADDR and PORT, and its own NODE_RANK."
            ) from error
        self._heard_at = time.monotonic()
        # Two threads, because a call to a machine that has frozen does not return.
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._guard, daemon=True).start()

    def _join(self) -> None:
        if self._store.add(f"mmvqa/joined/{self.node}", 1) > 1:
            raise UserError(f"Two machines have NODE_RANK={self.node}. Give each its own.")
        deadline = time.monotonic() + _JOIN_SECONDS
        while not self._store.check([f"mmvqa/joined/{node}" for node in range(self.nodes)]):
            if time.monotonic() > deadline:
                raise DistError(f"not all {self.nodes} came within {_JOIN_SECONDS} seconds.")
            time.sleep(_SECONDS_BETWEEN_BEATS / 5)

    def _announce(self, message: str, status: int) -> tuple[str, int]:
        """Record a failure unless one is already there, and return the one that is."""
        first = self._store.compare_set(_FAILURE, "", f"{status} {message}").decode()
        number, _, text = first.partition(" ")
        return text, int(number)

    def _listen(self) -> None:
        watched = (self.node + 1) % self.nodes
        beats, beat_at = 0, time.monotonic()
        try:
            while self._failure is None and not self._done.wait(_SECONDS_BETWEEN_BEATS):
                self._store.add(f"mmvqa/beats/{self.node}", 1)
                self._heard_at = time.monotonic()
                if (latest := self._store.add(f"mmvqa/beats/{watched}", 0)) != beats:
                    beats, beat_at = latest, self._heard_at
                if self._store.check([_FAILURE]) or self._heard_at - beat_at > _SILENT_SECONDS:
                    self._failure = self._announce(f"node {watched} no longer answers.", 1)
        except DistError:
            self._failure = _FIRST_NODE_LOST

    def _guard(self) -> None:
        while self._failure is None and not self._done.wait(_SECONDS_BETWEEN_BEATS):
            if self.node != 0 and time.monotonic() - self._heard_at > _SILENT_SECONDS:
                self._failure = _FIRST_NODE_LOST
        if not self._done.wait(_GRACE_SECONDS):
            os.kill(os.getpid(), signal.SIGTERM)

    def stop(self) -> None:
        self._done.set()
        self._listener.join(_GRACE_SECONDS)

    def first_failure(self, message: str, status: int) -> tuple[str, int]:
        """Tell the other machines of a failure here, and return the one to report."""
        if self._failure is None:
            if status == 1:  # A crash may only echo a failure elsewhere, which should come first.
                time.sleep(_GRACE_SECONDS)
            try:
                self._failure = self._announce(f"on node {self.node}: {message}", status)
            except DistError:
                self._failure = _FIRST_NODE_LOST
        if self.node == 0:  # The others must read it before the store ends with this process.
            time.sleep(3 * _SECONDS_BETWEEN_BEATS)
        return (message, status) if status == 2 else self._failure
