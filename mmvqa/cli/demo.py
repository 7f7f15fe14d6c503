"""Train three methods on generated videos with a planted shortcut, and compare them."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="for the videos and the training")
    parser.add_argument(
        "--out", type=Path, default=Path("work_dirs/demo"), metavar="DIR", help="where files go"
    )


def run(args: argparse.Namespace) -> None:
    print(
        "Each video shows a shape doing something, and a scene that gives the answer away 90% of\n"
        "the time. Out of distribution (OOD), the scene is random.\n",
        flush=True,
    )
    from rich.console import Console
    from rich.table import Column, Table

    from mmvqa.apis.demo import demo

    results, baselines = demo(args.seed, args.out)
    headers = {"id": "Accuracy", "ood": "OOD accuracy", "miou": "Evidence found (OOD mIoU)"}
    table = Table("Method", *(Column(header, justify="right") for header in headers.values()))
    for method, figures in results.items():
        table.add_row(method, *(f"{figures[key]:.1f}" if key in figures else "" for key in headers))
    table.add_section()
    for name, miou in baselines.items():
        table.add_row(name.replace("_", " "), "", "", f"{miou:.1f}", style="dim")
    Console().print(table)
    print(f"Figures: {args.out / 'results.json'}\nPicture: {args.out / 'evidence.png'}")
