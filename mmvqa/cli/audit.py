"""Look for shortcuts in the data, and check whether models take them."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mmvqa.cli.annotation_flags import (
    add_annotation_flags,
    add_prediction_flags,
    annotation_settings,
    prediction_settings,
)
from mmvqa.cli.endpoint_flags import add_endpoint_flags, endpoint_from
from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.cli.model_flags import MODEL, add_pretrained_arguments
from mmvqa.cli.terminal import plain_warnings
from mmvqa.errors import UserError
from mmvqa.messages import printable

if TYPE_CHECKING:
    from mmvqa.audit.run import Outcome

_STYLES = {"shortcut": "bold red", "warning": "yellow", "ok": "green"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoints", nargs="*", metavar="MODEL", help=f"{MODEL}. Several are compared")
    add(
        "--predictions",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="what other models answered, as `mmvqa score` reads it",
    )
    add("--ann", type=Path, metavar="FILE", help="the questions, with their answers")
    add("--train-ann", type=Path, metavar="FILE", help="the questions to learn shortcuts from")
    add("--videos", type=Path, metavar="DIR", help="the folder of their videos")
    add("--data-root", type=Path, metavar="DIR", help="instead, the folder of a model's dataset")
    add("--split", help="its split to audit (default: test, or val if there is none)")
    add("--limit", type=int, metavar="N", help="audit a random sample of N whole videos")
    add(
        "--out",
        type=Path,
        default=Path("work_dirs/audit"),
        metavar="DIR",
        help="where report.html, audit.json and hard.jsonl go (default: work_dirs/audit)",
    )
    add(
        "--scenes",
        metavar="NAME",
        help="the image model that tells scenes apart, or `colors`, which needs no download "
        "(default: a checkpoint's own features, or else microsoft/resnet-50)",
    )
    add(
        "--features",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="precomputed features, of the training split too",
    )
    add_imports_argument(parser)
    add_pretrained_arguments(parser)
    add_endpoint_flags(parser)
    add_prediction_flags(parser)
    add_annotation_flags(parser)


def print_outcome(outcome: "Outcome", brief: bool = False) -> None:
    """Print the findings; if ``brief``, only those on the shortcuts that were found."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from mmvqa.audit.report.findings import is_weak

    found = {finding.topic for finding in outcome.findings if finding.level == "shortcut"}
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in outcome.findings:
        if finding.topic in found or not brief:
            text = Text(printable(finding.headline, 2000))
            if (finding.level == "shortcut" or is_weak(finding)) and not brief:
                text.append(f"\n{printable(finding.detail, 2000)}", "dim")
            table.add_row(Text(finding.level, _STYLES.get(finding.level, "dim")), text)
    for note in outcome.notes:
        table.add_row(Text("note", "dim"), Text(printable(note, 2000)))
    Console().print(Text(printable(outcome.summary, 2000), "bold"), table, sep="\n")


def run(args: argparse.Namespace) -> None:
    from mmvqa.audit.probing.models import PredictionsFile, Served, on_server
    from mmvqa.audit.run import FIGURES, HARD, REPORT, Settings, audit

    import_modules(args.imports)
    endpoint = endpoint_from(args)
    unique = {Path(model).resolve(): model for model in args.checkpoints}
    given = [on_server(model, endpoint) for model in unique.values()]
    if endpoint and not any(isinstance(own, Served) for own in given):
        raise UserError("--endpoint needs the name of a model on that server.")
    given += map(PredictionsFile, {p.resolve(): p for p in args.predictions or ()}.values())
    names = "ann videos train_ann data_root split limit scenes frames features evidence dtype"
    flags = {name: value for name in names.split() if (value := getattr(args, name)) is not None}
    settings = Settings(
        **flags, ann_options=annotation_settings(args), prediction_options=prediction_settings(args)
    )
    with plain_warnings():
        outcome = audit(given, args.out, settings)
    print_outcome(outcome)
    print()
    for label, name in (("Report", REPORT), ("Figures", FIGURES), ("Hard questions", HARD)):
        if (args.out / name).exists():
            print(f"{label + ':':<16}{printable(args.out / name, 1000)}")
