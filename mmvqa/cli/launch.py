"""torchrun for ``tools/dist_train.sh`` and ``tools/dist_test.sh``.

It adds one thing: a user's mistake ends in one short message and status 2, not in a traceback
from each rank.
"""

import logging
import os
import socket
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mmvqa.cli import ERROR_FOLDER, build_parser, report

_USAGE = {
    "train": "usage: dist_train.sh CONFIG NUM_PROCESSES [options of mmvqa train]",
    "test": "usage: dist_test.sh CONFIG CHECKPOINT NUM_PROCESSES [options of mmvqa test]",
}


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _torchrun_arguments(processes: int) -> list[str]:
    nodes = os.environ.get("NNODES", "1")
    return [
        f"--nproc-per-node={processes}",
        f"--nnodes={nodes}",
        f"--node-rank={os.environ.get('NODE_RANK', '0')}",
        f"--master-addr={os.environ.get('MASTER_ADDR', '127.0.0.1')}",
        f"--master-port={os.environ.get('PORT') or (_free_port() if nodes == '1' else 29500)}",
    ]


def main(argv: Sequence[str]) -> int:
    """Run ``train CONFIG N ...`` or ``test CONFIG CHECKPOINT N ...`` on N processes."""
    command, *arguments = argv
    place = 1 if command == "train" else 2
    if len(arguments) <= place or not arguments[place].isdecimal() or int(arguments[place]) < 1:
        print(_USAGE[command], file=sys.stderr)
        return 2
    processes = int(arguments.pop(place))
    arguments = [command, *arguments, "--launcher", "pytorch"]
    build_parser().parse_args(arguments)

    import torch
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    if 0 < (gpus := torch.cuda.device_count()) < processes:
        return report(f"{processes} processes need as many GPUs, and there are {gpus}.")
    threads = str(max(torch.get_num_threads() // processes, 1))
    os.environ.setdefault("MKL_NUM_THREADS", os.environ.setdefault("OMP_NUM_THREADS", threads))
    logging.getLogger("torch.distributed.elastic.multiprocessing.api").disabled = True
    with tempfile.TemporaryDirectory() as folder:
        os.environ[ERROR_FOLDER] = folder
        try:
            run.run(run.parse_args([*_torchrun_arguments(processes), "-m", "mmvqa", *arguments]))
        except ChildFailedError as error:
            del os.environ[ERROR_FOLDER]
            if mistakes := sorted(Path(folder).glob("*.txt")):
                return report(mistakes[0].read_text())
            rank, failure = error.get_first_failure()
            print(f"error: rank {rank} ended with status {failure.exitcode}.", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
