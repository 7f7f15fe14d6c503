"""Count a config's parameters, and the FLOPs of one answer. It works without the dataset too."""

import argparse
import dataclasses
import json

from mmvqa.cli.options import add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from mmvqa.apis.complexity import complexity

    counts = complexity(config_from(args), need_data=bool(args.data_root or args.features))
    if args.json:
        print(json.dumps(dataclasses.asdict(counts), indent=2))
        return
    console = Console(markup=False, highlight=False)
    macs = {stage: flops // 2 for stage, flops in counts.flops.items()}
    for title, columns in (
        ("Part", {"Parameters": counts.parameters, "Trained": counts.trained}),
        ("Stage", {"FLOPs": counts.flops, "Multiply-adds": macs}),
    ):
        table = Table(title, *(Column(name, justify="right") for name in columns))
        for row in next(iter(columns.values())):
            table.add_row(row, *(f"{column[row]:,}" for column in columns.values()))
        if table.row_count:
            console.print(table)
    print(*counts.notes, sep="\n")
