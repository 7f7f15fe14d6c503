"""torchrun for the ``tools/dist_*.sh`` scripts.

It adds two things. A failure ends in one message, not in a traceback from each rank, with status 2
for a user's mistake. And when any process of the job ends, on any machine, all the others do.
"""

import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.launch import ERROR_FOLDER, LAUNCHER_PID


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _number(name: str, default: int, allowed: range) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or int(text) not in allowed:
        raise UserError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {text!r}.")
    return int(text)


@dataclass(frozen=True)
class _Place:
    """Where the job's machines meet, and which of them this is."""

    address: str
    port: int
    node: int
    nodes: int

    @classmethod
    def from_environment(cls) -> "_Place":
        nodes = _number("NNODES", 1, range(1, 2**16))
        port = _number("PORT", _free_port() if nodes == 1 else 29500, range(1, 2**16))
        node = _number("NODE_RANK", 0, range(nodes))
        return cls(os.environ.get("MASTER_ADDR") or "127.0.0.1", port, node, nodes)


def _first_cause(folder: Path, failures: dict[int, Any]) -> tuple[str, int]:
    """Return a message and an exit status for what failed first. The rest followed from it."""

    def earliest(pattern: str) -> Path | None:
        return min(folder.glob(pattern), key=lambda file: file.stat().st_mtime_ns, default=None)

    if mistake := earliest("*.txt"):
        return mistake.read_text(), 2
    for rank, failure in failures.items():
        if failure.exitcode < 0 and -failure.exitcode != signal.SIGTERM:
            hint = " It may have run out of memory." if -failure.exitcode == signal.SIGKILL else ""
            return f"rank {rank} was killed by {failure.signal_name()}.{hint}", 1
    if crash := earliest("*.crash"):
        return f"rank {crash.stem} failed.\n{crash.read_text().rstrip()}", 1
    rank, failure = min(failures.items(), key=lambda pair: pair[1].timestamp)
    return f"rank {rank} ended with status {failure.exitcode}.", 1


def _torchrun(arguments: Sequence[str], processes: int, place: _Place) -> tuple[str, int]:
    """Run this machine's ranks, and return what went wrong and the exit status."""
    from torch.distributed import DistError, run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    logging.getLogger("torch.distributed.elastic.multiprocessing.api").disabled = True
    logging.getLogger("torch.distributed.elastic.agent.server.api").disabled = True
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({ERROR_FOLDER: folder, LAUNCHER_PID: str(os.getpid())})
        flags = [
            f"--nproc-per-node={processes}",
            f"--nnodes={place.nodes}",
            f"--node-rank={place.node}",
            f"--master-addr={place.address}",
            f"--master-port={place.port}",
            f"--log-dir={folder}",
        ]
        try:
            run.run(run.parse_args([*flags, "-m", "mmvqa.launch.rank", *arguments]))
        except ChildFailedError as error:
            return _first_cause(Path(folder), error.failures)
        except SignalException as error:
            return f"stopped by {error.sigval.name}.", 128 + error.sigval
        except DistError as error:
            reason = str(error).splitlines()[0]
            return f"Cannot use {place.address}:{place.port}: {reason}\nSet another PORT.", 2
        finally:
            del os.environ[ERROR_FOLDER]
    return "", 0


def launch(arguments: Sequence[str], processes: int) -> tuple[str, int]:
    """Run an ``mmvqa`` command on each rank, and return what went wrong and the exit status."""
    place = _Place.from_environment()

    import torch

    from mmvqa.launch.nodes import NodeWatch

    if 0 < (gpus := torch.cuda.device_count()) < processes:
        raise UserError(f"{processes} processes need as many GPUs, and there are {gpus}.")
    threads = str(max(torch.get_num_threads() // processes, 1))
    os.environ.setdefault("MKL_NUM_THREADS", os.environ.setdefault("OMP_NUM_THREADS", threads))
    if place.nodes == 1:
        return _torchrun(arguments, processes, place)
    if place.node == 0:
        print(f"Waiting for {place.nodes} nodes on port {place.port}", file=sys.stderr)
    watch = NodeWatch(place.address, place.port, place.node, place.nodes)
    message, status = _torchrun(arguments, processes, place)
    watch.stop()
    return watch.first_failure(message, status) if status else ("", 0)
