"""The command behind the ``tools/dist_*.sh`` scripts."""

import signal
import sys
from collections.abc import Sequence

from mmvqa.cli import build_parser, report
from mmvqa.errors import UserError
from mmvqa.launch.torchrun import launch

_USAGE = {
    "train": "usage: dist_train.sh CONFIG NUM_PROCESSES [options of mmvqa train]",
    "test": "usage: dist_test.sh CONFIG [CHECKPOINT] NUM_PROCESSES [options of mmvqa test]",
    "eval": "usage: dist_eval.sh NUM_PROCESSES MODEL... [options of mmvqa eval]",
}


def main(argv: Sequence[str]) -> int:
    """Run ``train CONFIG N``, ``test CONFIG [CHECKPOINT] N`` or ``eval N``, on N processes."""
    command, *arguments = argv
    numbers = [text.isdecimal() for text in arguments[1:3]]
    place = 1 if command == "train" or numbers in ([True], [True, False]) else 2
    place = 0 if command == "eval" else place
    if len(arguments) <= place or not arguments[place].isdecimal() or int(arguments[place]) < 1:
        print(_USAGE[command], file=sys.stderr)
        return 2
    processes = int(arguments.pop(place))
    arguments = [command, *arguments, "--launcher", "pytorch"]
    build_parser().parse_args(arguments)
    try:
        message, status = launch(arguments, processes)
    except UserError as error:
        return report(error)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    if status:
        report(message)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
