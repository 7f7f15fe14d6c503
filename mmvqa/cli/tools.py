"""Tools that inspect a config. The scripts of their names in ``tools/`` run them."""

import signal
import sys
from collections.abc import Sequence

from mmvqa.cli import browse_dataset, get_flops, print_config, report
from mmvqa.cli.repeats import Parser
from mmvqa.cli.terminal import plain_warnings
from mmvqa.errors import UserError


def main(argv: Sequence[str]) -> int:
    parser = Parser(prog="python -m mmvqa.cli.tools", description=__doc__)
    tools = parser.add_subparsers(required=True, metavar="TOOL")
    for module in (print_config, browse_dataset, get_flops):
        name, about = module.__name__.rpartition(".")[2], module.__doc__
        tool = tools.add_parser(name, prog=f"{name}.py", help=about, description=about)
        module.add_arguments(tool)
        tool.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        with plain_warnings():
            args.run(args)
    except UserError as error:
        return report(error)
    return 0


if __name__ == "__main__":
    for number in signal.Signals:  # Ctrl-C, or a reader such as `head`, ends it with no traceback.
        if number.name in ("SIGINT", "SIGPIPE"):
            signal.signal(number, signal.SIG_DFL)
    sys.exit(main(sys.argv[1:]))
