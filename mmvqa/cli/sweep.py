"""Train and score configs over seeds and option values. Run it again to resume."""

import argparse
from pathlib import Path

from mmengine.config import DictAction

from mmvqa.cli.options import add_data_arguments
from mmvqa.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("configs", nargs="+", metavar="CONFIG", help="config files, or bare names")
    add_data_arguments(parser)
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N", help="default: 0 1 2")
    add(
        "--vary",
        nargs="+",
        action=DictAction,
        default={},
        metavar="KEY=A,B",
        help="values to try, in every combination; dataset.KEY sets a key of all splits",
    )
    add("--epochs", type=int, metavar="N", help="how long to train")
    add("--splits", nargs="+", default=["val"], help="the splits to score (default: val)")
    add("--metrics", nargs="+", default=["accuracy", "miou"], help="default: accuracy miou")
    add("--out", type=Path, default=Path("work_dirs/sweep"), metavar="DIR", help="where files go")


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from mmvqa.apis.sweep import sweep, write_csv
    from mmvqa.io.files import atomic_write
    from mmvqa.visualization.plots import plot_comparison

    summaries = sweep(
        args.configs,
        list(dict.fromkeys(args.seeds)),
        {key: v if isinstance(v, list | tuple) else [v] for key, v in args.vary.items()},
        args.splits,
        args.metrics,
        args.out,
        data_root=args.data_root,
        features=args.features,
        epochs=args.epochs,
        options=args.cfg_options,
    )
    figures = list(dict.fromkeys(figure for summary in summaries for figure in summary.figures))
    if not figures:
        raise UserError(f"No run has any of the --metrics {args.metrics}. See their scores.json.")
    columns = (Column(Text(figure), justify="right") for figure in figures)
    caption = f"Mean ± standard deviation over seeds {', '.join(map(str, args.seeds))}"
    table = Table(Column("Run", overflow="fold"), *columns, caption=caption)
    for summary in summaries:
        cells = [
            " ± ".join(f"{x:.1f}" for x in summary.mean_and_spread(figure) if x is not None)
            if figure in summary.figures
            else ""
            for figure in figures
        ]
        table.add_row(Text(summary.label), *cells)
    console = Console(record=True)
    console.print(table)
    with atomic_write(args.out / "results.txt") as file:
        file.write(console.export_text().encode())
    write_csv(args.out / "results.csv", summaries)
    plot_comparison(args.out / "results.png", [(s.label, s.figures) for s in summaries])
    print(f"Wrote results.txt, results.csv and results.png to {args.out}")
