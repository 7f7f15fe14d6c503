"""Look for shortcuts in the data, and check whether models take them."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.asking import MODEL, add_pretrained_arguments, plain_warnings
from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.messages import printable

if TYPE_CHECKING:
    from mmvqa.audit.run import Outcome

_STYLES = {"shortcut": "bold red", "warning": "yellow", "ok": "green"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoints", nargs="+", metavar="MODEL", help=f"{MODEL}. Several are compared")
    add("--data-root", required=True, type=Path, metavar="DIR", help="the dataset's folder")
    add(
        "--out",
        type=Path,
        default=Path("work_dirs/audit"),
        metavar="DIR",
        help="where report.html and audit.json go (default: work_dirs/audit)",
    )
    add(
        "--features",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="precomputed features, of the training split too",
    )
    add("--split", help="the split to audit (default: test, or val if there is none)")
    add("--ann", type=Path, metavar="FILE", help="audit this annotation file instead")
    add_imports_argument(parser)
    add_pretrained_arguments(parser)
    add_annotation_flags(parser)


def print_outcome(outcome: "Outcome", brief: bool = False) -> None:
    """Print the findings; if ``brief``, only those on the shortcuts that were found."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    found = {finding.topic for finding in outcome.findings if finding.level == "shortcut"}
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in outcome.findings:
        if finding.topic in found or not brief:
            text = Text(printable(finding.headline, 2000))
            if finding.level == "shortcut" and not brief:
                text.append(f"\n{printable(finding.detail, 2000)}", "dim")
            table.add_row(Text(finding.level, _STYLES.get(finding.level, "dim")), text)
    for note in outcome.notes:
        table.add_row(Text("note", "dim"), Text(printable(note, 2000)))
    Console().print(Text(printable(outcome.summary, 2000), "bold"), table, sep="\n")


def run(args: argparse.Namespace) -> None:
    from mmvqa.audit.run import audit

    import_modules(args.imports)
    flags = {
        name: getattr(args, name) for name in ("features", "split", "ann", "evidence", "dtype")
    }
    flags["ann_options"] = annotation_settings(args)
    with plain_warnings():
        outcome = audit(args.checkpoints, args.data_root, args.out, **flags)
    print_outcome(outcome)
    out = Path(printable(args.out, 1000))
    print(f"\nReport:  {out / 'report.html'}\nFigures: {out / 'audit.json'}")
