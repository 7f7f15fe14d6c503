"""Validate and summarise annotation files and their videos."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.errors import UserError
from mmvqa.io.records import Record, record_line, windows_of
from mmvqa.io.tables import collector_paused
from mmvqa.messages import listing, printable, quoted

if TYPE_CHECKING:
    from mmvqa.apis.check import FileSummary, VideoReport
    from mmvqa.io.annotations.reader import AnnotationFile

_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "annotations",
        nargs="+",
        type=Path,
        metavar="ANN",
        help="annotation files or folders of task files, one to a split",
    )
    parser.add_argument(
        "--spans",
        action="append",
        type=Path,
        metavar="FILE",
        help="evidence spans, such as gsub_val.json; repeat it for each ANN, in the same order",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--videos", type=Path, metavar="DIR", help="find every video in DIR and decode it"
    )
    output.add_argument("--rows", action="store_true", help="print only the records, as JSON Lines")
    add_imports_argument(parser)
    add_annotation_flags(parser)


def run(args: argparse.Namespace) -> None:
    with nullcontext() if args.videos else collector_paused():  # Decoders leave cycles behind.
        _check(args)


def _check(args: argparse.Namespace) -> None:
    from mmvqa.apis import check
    from mmvqa.io.annotations.reader import read_annotation_file, read_annotations

    import_modules(args.imports)
    settings = annotation_settings(args)
    spans = args.spans or [None] * len(args.annotations)
    if len(spans) != len(args.annotations):
        raise UserError("Give --spans once for each annotation file, in the same order.")
    sources = list(zip(args.annotations, spans, strict=True))
    if args.rows:
        _print_rows([r for path, s in sources for r in read_annotations(path, spans=s, **settings)])
        return

    files = [read_annotation_file(path, spans=s, **settings) for path, s in sources]
    summaries = [check.summarize(file) for file in files]
    training = check.training_file(files)
    for file, summary in zip(files, summaries, strict=True):
        print(printable(file.path, 1000))
        for label, text in _describe(file, summary, files[training].path, summaries[training]):
            print(f"  {label:<15}{text}")
        print(flush=True)

    report = check.VideoReport()
    if args.videos is not None:
        videos = (video for summary in summaries for video in summary.videos)
        windows = windows_of(record for file in files for record in file.records)
        report = check.check_videos(videos, args.videos, args.annotations, windows)
        check.check_rates(files, report)
        print(
            f"Videos in {args.videos}: {len(report.paths):,} found, {len(report.missing):,} "
            f"missing, {len(report.unreadable):,} unreadable."
        )
    for flaw in report.flawed:
        print(f"warning: {flaw}")
    shared = check.shared_videos(summaries, report.paths)
    for (i, j), names in shared.items():
        print(
            f"warning: videos shared between {files[i].path} and {files[j].path}: {len(names):,}. "
            f"A model trained on one has seen them in the other:\n{listing(map(printable, names))}"
        )
    if problems := list(_problems(files, report, args.videos)):
        sys.stdout.flush()
        raise UserError("\n".join(problems))
    is_partial = any(file.left_out or file.missing_tasks for file in files)
    print("No errors." if shared or report.flawed or is_partial else "No problems found.")


def _print_rows(records: Iterable[Record]) -> None:
    for record in records:
        print(record_line(record))


def _describe(
    file: AnnotationFile, summary: FileSummary, training_path: Path, training: FileSummary
) -> Iterator[tuple[str, str]]:
    total = len(file.records)
    yield "layout", file.layout
    if file.benchmark.name != file.layout:
        yield "benchmark", printable(file.benchmark.name)
    yield "questions", f"{total:,}"
    if file.left_out:
        yield "bad rows", f"{file.left_out:,} left out"
    if len(summary.tasks) > 1 or file.missing_tasks:
        yield "tasks", _commonest(summary.tasks)
    if file.missing_tasks:
        yield "missing tasks", f"{len(file.missing_tasks):,}: {_few(file.missing_tasks)}"
    yield "videos", f"{len(summary.videos):,}"
    if summary.types and (summary.types != summary.tasks or len(summary.tasks) == 1):
        yield "types", _commonest(summary.types)
    if summary.options:
        sizes = sorted(summary.options.items())
        yield "options", ", ".join(f"{size} in {count:,} questions" for size, count in sizes)
    if odd := summary.odd_options:
        yield "odd options", f"{len(odd):,} with only one, or an empty one: {_few(odd)}"
    if summary.places:
        places = sorted(summary.places.items())
        yield "right option", ", ".join(f"{place} ({count:,})" for place, count in places)
    if summary.answers:
        yield "answers", f"{len(summary.answers):,} distinct: {_commonest(summary.answers, 5)}"
        yield "coverage", _coverage(summary, training_path, training)
        if groups := [" = ".join(map(quoted, group[:4])) for group in summary.spellings]:
            yield "spellings", f"{len(groups):,} with several: {_few(groups, 3)}"
    elif not summary.places and summary.with_spans:
        yield "answers", "none, so only spans can be scored"
    elif not summary.places:
        yield "answers", "none, so this file can be predicted but not scored or trained on"
    if summary.with_spans:
        yield "spans", f"{summary.with_spans:,} of {total:,} questions"
    if summary.with_window:
        yield "windows", f"{summary.with_window:,} of {total:,} questions"
    yield "duplicate ids", f"{len(file.duplicate_ids):,}"
    if file.unused_columns:
        yield "unused columns", printable(", ".join(file.unused_columns))


def _few(texts: list[str], shown: int = 5) -> str:
    return ", ".join(map(printable, texts[:shown])) + ", ..." * (len(texts) > shown)


def _commonest(counts: Counter[str], shown: int = _SHOWN) -> str:
    parts = [f"{printable(name, 40)} ({count:,})" for name, count in counts.most_common(shown)]
    return ", ".join(parts) + ", ..." * (len(counts) > shown)


def _coverage(summary: FileSummary, training_path: Path, training: FileSummary) -> str:
    total = summary.answers.total()
    if summary is training or not training.answers:
        repeated = sum(count for count in summary.answers.values() if count > 1)
        return f"{repeated / total:.1%} of the answers occur more than once"
    covered = summary.covered_by(training)
    return (
        f"{covered / total:.1%} of the answers occur in {printable(training_path.name)} "
        f"({total - covered:,} do not)"
    )


def _problems(files: list[AnnotationFile], report: VideoReport, root: Path) -> Iterator[str]:
    for file in files:
        if file.duplicate_ids:
            yield file.duplicates_message()
    if report.missing:
        yield (
            f"Missing videos: {len(report.missing):,}. Add them to {root}, or delete their "
            f"questions:\n{listing(map(printable, report.missing))}"
        )
    yield from report.ambiguous[:3]
    if len(report.ambiguous) > 3:
        yield f"{len(report.ambiguous) - 3:,} more names fit several videos."
    if report.unreadable:
        yield f"Unreadable videos: {len(report.unreadable):,}.\n{listing(report.unreadable)}"
