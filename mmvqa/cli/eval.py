"""Score several models on several benchmarks, in one table."""

import argparse
from pathlib import Path

from mmvqa.cli.annotation_flags import (
    add_annotation_flags,
    add_prediction_flags,
    annotation_settings,
    prediction_settings,
)
from mmvqa.cli.model_flags import (
    FAILED,
    MODEL,
    add_device_flag,
    add_model_flags,
    add_strict_flag,
    options_from,
)
from mmvqa.cli.options import add_launcher_arguments, launcher_from
from mmvqa.cli.startup import starting
from mmvqa.messages import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help=MODEL)
    for flag, metavar, meaning in (
        ("--ann", "FILE", "the benchmarks: annotation files, or folders of task files"),
        ("--videos", "DIR", "their videos' folder, or one for each (default: each one's own)"),
        ("--predictions", "FILE", "what other models answered, as `mmvqa score` reads it"),
        ("--features", "FILE", "precomputed features, for checkpoints that read them"),
    ):
        is_needed = flag == "--ann"
        parser.add_argument(
            flag,
            nargs="+",
            type=Path,
            default=[],
            required=is_needed,
            metavar=metavar,
            help=meaning,
        )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where the tables and the dumps go"
    )
    parser.add_argument(
        "--limit", type=int, metavar="N", help="a random sample of N whole videos of each task"
    )
    add_device_flag(parser)
    add_launcher_arguments(parser)
    add_strict_flag(parser)
    add_model_flags(parser, seeks_evidence=False)
    add_prediction_flags(parser)
    add_annotation_flags(parser)


def run(args: argparse.Namespace) -> int:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    with starting("the comparison"):
        from mmvqa.apis.evaluating import compare
        from mmvqa.audit.next_steps.words import command
        from mmvqa.comparison.tables import FILES, grids

    results = compare(
        args.models,
        args.ann,
        args.videos,
        args.predictions,
        args.out,
        options_from(args),
        limit=args.limit,
        features=args.features,
        device=args.device,
        launcher=launcher_from(args),
        ann_options=annotation_settings(args),
        prediction_options=prediction_settings(args),
        command=command(*args.words),
    )
    if results is None:
        return 0
    for grid in grids(results):
        table = Table(
            *(Column(Text(text), overflow="fold") for text in grid.header), box=box.SIMPLE_HEAD
        )
        for rows in grid.groups:
            for row in rows:
                table.add_row(*map(Text, row), end_section=row is rows[-1])
        Console().print(Text(grid.title, "bold"), table)
    print(f"Wrote {', '.join(FILES)} to {printable(args.out, 1000)}")
    lacking = (
        cell["metrics"].get(name) for cell in results["cells"] for name in ("failed", "missing")
    )
    return FAILED if args.strict and any(lacking) else 0
