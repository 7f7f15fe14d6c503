"""Train three methods on generated videos with a planted shortcut, and audit them."""

import argparse
import shlex
import shutil
import sys
from pathlib import Path

from mmvqa.cli.audit import print_outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="for the videos and the training")
    parser.add_argument(
        "--out", type=Path, default=Path("work_dirs/demo"), metavar="DIR", help="where files go"
    )


def _command() -> list[str]:
    """Return how to start this mmvqa. ``make demo`` runs one that is not on the PATH."""
    script = Path(sys.executable).with_name("mmvqa")
    if not script.is_file():
        return [sys.executable, "-m", "mmvqa"]
    if (found := shutil.which("mmvqa")) and script.samefile(found):
        return ["mmvqa"]
    return [str(script.relative_to(Path.cwd()) if Path.cwd() in script.parent.parents else script)]


def run(args: argparse.Namespace) -> None:
    print(
        "Each video shows a shape doing something, and a scene that gives the answer away 90% of\n"
        "the time. Out of distribution (OOD), the scene is random.\n",
        flush=True,
    )
    from rich.console import Console
    from rich.table import Column, Table

    from mmvqa.apis.demo import demo

    done = demo(args.seed, args.out)
    headers = {"id": "Accuracy", "ood": "OOD accuracy", "miou": "Evidence found (OOD mIoU)"}
    table = Table("Method", *(Column(header, justify="right") for header in headers.values()))
    for method, figures in done.results.items():
        table.add_row(method, *(f"{figures[key]:.1f}" if key in figures else "" for key in headers))
    table.add_section()
    for name, miou in done.baselines.items():
        table.add_row(name.replace("_", " "), "", "", f"{miou:.1f}", style="dim")
    Console().print(table)
    print_outcome(done.audit, brief=True)
    print(
        f"\nFigures: {args.out / 'results.json'}\nPicture: {args.out / 'evidence.png'}\n"
        f"Report:  {args.out / 'report.html'}\n\n"
        f"Now ask a model yourself. The true answer is: {done.answer}\n"
        f"  {shlex.join([*_command(), 'ask', *map(str, done.to_ask)])}"
    )
