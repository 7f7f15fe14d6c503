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
from mmvqa.cli.model_flags import FAILED, MODEL, add_model_flags, add_strict_flag, options_from
from mmvqa.cli.startup import starting
from mmvqa.errors import UserError
from mmvqa.messages import printable

if TYPE_CHECKING:
    from mmvqa.audit.run import Outcome

_EXPLAINED = ("declining", "overlap", "repair")
_STYLES = {"shortcut": "bold red", "warning": "yellow", "ok": "green"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoints", nargs="*", metavar="MODEL", help=MODEL)
    add(
        "--predictions",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="what other models answered, as `mmvqa score` reads it",
    )
    add("--ann", type=Path, metavar="FILE", help="the questions, with their answers")
    add("--spans", type=Path, metavar="FILE", help="their true spans, such as gsub_val.json")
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
        "(default: a checkpoint's features, a model's index, or microsoft/resnet-50)",
    )
    add(
        "--features",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="precomputed features, of the training split too",
    )
    add_strict_flag(parser)
    add_model_flags(parser)
    add_prediction_flags(parser)
    add_annotation_flags(parser)


def print_outcome(outcome: "Outcome", brief: bool = False) -> None:
    """Print the findings; if ``brief``, only those on the shortcuts that were found."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from mmvqa.audit.report.findings import is_weak

    console = Console()

    def show(level: str, text: Text) -> None:
        row = Table.grid(padding=(0, 2))
        row.add_column(no_wrap=True)
        row.add_column(overflow="fold")
        row.add_row(Text(level.ljust(len("shortcut")), _STYLES.get(level, "dim")), text)
        console.print(row)

    console.print(Text(printable(outcome.summary, 2000), "bold"))
    found = {finding.topic for finding in outcome.findings if finding.level == "shortcut"}
    for finding in outcome.findings:
        if brief and finding.topic not in found:
            continue
        text = Text(printable(finding.headline, 2000))
        is_shown = finding.level == "shortcut" or is_weak(finding) or finding.topic in _EXPLAINED
        if is_shown and not brief:
            text.append(f"\n{printable(finding.detail, 2000)}", "dim")
        if finding.next_step and not brief:
            text.append(f"\nNext: {printable(finding.next_step, 2000)}")
        show(finding.level, text)
        if finding.command and not brief:  # On one line, however long, so that it can be copied.
            console.print(Text(f"{'':10}{finding.command}", "cyan"), soft_wrap=True)
    for note in outcome.notes:
        show("note", Text(printable(note, 2000)))


def run(args: argparse.Namespace) -> int:
    with starting("the audit"):
        from mmvqa.audit.probing.models import PredictionsFile
        from mmvqa.audit.run import audit
        from mmvqa.audit.settings import FIGURES, HARD, REPORT, Settings
        from mmvqa.checkpoints.loading import is_name

    options = options_from(args)
    given = list({Path(model).resolve(): model for model in args.checkpoints}.values())
    if options.endpoint and not any(is_name(model, options) for model in given):
        raise UserError("--endpoint needs the name of a model on that server.")
    given += map(PredictionsFile, {p.resolve(): p for p in args.predictions or ()}.values())
    names = "ann videos train_ann data_root split limit scenes features imports"
    flags = {name: value for name in names.split() if (value := getattr(args, name)) is not None}
    settings = Settings(
        **flags,
        options=options,
        ann_options=annotation_settings(args) | ({"spans": str(args.spans)} if args.spans else {}),
        prediction_options=prediction_settings(args),
    )
    outcome = audit(given, args.out, settings)
    print_outcome(outcome)
    print()
    for label, name in (("Report", REPORT), ("Figures", FIGURES), ("Hard questions", HARD)):
        if (args.out / name).exists():
            print(f"{label + ':':<16}{printable(args.out / name, 1000)}")
    return FAILED if args.strict and outcome.has_failures else 0
