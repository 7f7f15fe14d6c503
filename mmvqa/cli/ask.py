"""Ask a trained model about a video."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from mmvqa.cli.asking import add_model_arguments, inferencer_from, plain_warnings
from mmvqa.io.predictions import Prediction, chosen_clips, is_undecided
from mmvqa.messages import printable

if TYPE_CHECKING:
    from rich.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("video", help="a video file or a folder of frames; with --features, an id")
    parser.add_argument("questions", nargs="+", metavar="question", help="each in quotes")
    parser.add_argument(
        "--options", nargs="+", metavar="OPTION", help="the choices, for a multiple-choice model"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per question")
    parser.add_argument("--show-dir", metavar="DIR", help="write each evidence picture here")


def _summary(question: str, prediction: Prediction, picture: Path | None) -> "Table":
    from rich.table import Column, Table
    from rich.text import Text

    best, *others = (
        f"{printable(entry['answer'])} ({entry['confidence']:.1%})"
        for entry in prediction.top or ()
    )
    rows = {"Question": printable(question, 1000), "Answer": best, "Others": ", ".join(others)}
    if (chosen := chosen_clips(prediction)) and prediction.clip_scores:
        rows["Evidence"] = f"{sum(chosen)} of {len(chosen)} clips"
        if prediction.span is not None:
            rows["Evidence"] += ", strongest from {:.1f} to {:.1f} s".format(*prediction.span)
        if is_undecided(prediction):
            rows["Evidence"] += ". All scores are near 0.5, so the choice tells little"
        rows["Clips"] = " ".join(
            f"[{score:.2f}]" if is_chosen else f"{score:.2f}"
            for score, is_chosen in zip(prediction.clip_scores, chosen, strict=True)
        )
    if picture is not None:
        rows["Picture"] = printable(picture, 1000)
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, text in rows.items():
        if text:  # As Text, in which rich looks for no markup.
            table.add_row(name, Text(text, "bold" if name == "Answer" else ""))
    return table


def run(args: argparse.Namespace) -> None:
    from rich.console import Console

    from mmvqa.visualization.pictures import picture_path

    # Libraries log to the standard output, which is for the answers alone.
    with plain_warnings(), redirect_stdout(sys.stderr):
        ask = inferencer_from(args)
        results = ask(args.video, args.questions, args.options, out_dir=args.show_dir)
    console = Console()
    for number, fields in enumerate(results["predictions"]):
        if args.json:
            print(json.dumps(fields))
            continue
        picture = None if args.show_dir is None else picture_path(args.show_dir, number)
        console.line(min(number, 1))
        console.print(_summary(args.questions[number], Prediction(**fields), picture))
