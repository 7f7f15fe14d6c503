"""Ask a model about a video, or have it answer a table of questions."""

import argparse
import json
import os
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.model_flags import FAILED, add_model_arguments, add_strict_flag, inferencer_from
from mmvqa.cli.startup import starting
from mmvqa.cli.terminal import warn
from mmvqa.errors import UserError
from mmvqa.io.files import make_folder
from mmvqa.io.predictions import Prediction, evidence_spans
from mmvqa.io.video.checking import check_video
from mmvqa.messages import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    video = parser.add_argument(
        "video", help="a file or a folder of frames; with --features, an id"
    )
    questions = parser.add_argument(
        "questions", nargs="+", metavar="question", help="each in quotes"
    )
    # Not nargs="?", which would take them as absent if a flag stood before them.
    video.required = questions.required = False
    parser.add_argument(
        "--options", nargs="+", metavar="OPTION", help="the choices, for multiple choice"
    )
    parser.add_argument(
        "--window", nargs=2, type=float, metavar=("START", "END"), help="read only these seconds"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per question")
    parser.add_argument("--show-dir", metavar="DIR", help="write each evidence picture here")
    parser.add_argument("--cut", metavar="DIR", help="write a clip of each moment of evidence here")
    add_strict_flag(parser)
    add = parser.add_argument_group("a table, in place of the video and the questions").add_argument
    add("--table", type=Path, metavar="FILE", help="with a video and a question in each row")
    add("--videos", type=Path, metavar="DIR", help="their folder (default: the table's)")
    add(
        "--out",
        type=Path,
        metavar="FILE",
        help="a table such as .xlsx keeps the columns; .jsonl is a dump",
    )
    add_annotation_flags(parser)


def _cut(args: argparse.Namespace, number: int, prediction: Prediction) -> list[Path]:
    from mmvqa.inference.moment_files import write_clip

    if not (spans := evidence_spans(prediction)):
        warn(f"Question {number + 1} has no moment of its own, so no clip is cut.")
    return [write_clip(args.cut, number, Path(args.video), span) for span in spans]


def _answer_table(args: argparse.Namespace) -> int:
    single = args.options, args.window, args.json, args.show_dir, args.cut
    if args.video is not None or any(single) or not args.out:
        raise UserError(
            "--table needs --out FILE, and takes no video, --options, --window, --json, "
            "--show-dir or --cut."
        )
    with starting(args.checkpoint):
        from mmvqa.inference.table import TableJob

    videos = None if args.features else args.videos or args.table.parent
    job, status = TableJob(args.table, videos, args.out, annotation_settings(args)), 0
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        job.run(inferencer_from(args, show_progress=False))
    except KeyboardInterrupt:
        warn("Stopped. The same command goes on from here.")
        status = 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, usual)
    reasons = list(dict.fromkeys(errors := job.errors))
    if not job.has_answers and not status:
        raise UserError(f"No row could be answered, and {len(errors):,} failed. {reasons[0]}")
    for reason in reasons[:10]:
        warn(reason)
    done = f"{len(job.found) - len(errors):,} of {len(job.records):,}"
    failed, out = f", and {len(errors):,} failed" * bool(errors), printable(args.out, 1000)
    print(
        f"Answered {done} rows{failed}"
        + (f": {out}" if job.is_written else f". {out} is as it was.")
    )
    return status or (FAILED if args.strict and errors else 0)


def run(args: argparse.Namespace) -> int:
    if args.table is not None:
        return _answer_table(args)
    if not args.questions or args.videos or args.out:
        raise UserError("Give a video and its questions, or --table FILE with --out FILE.")

    if not args.features and not os.path.isfile(args.checkpoint):  # noqa: PTH113
        check_video(args.video)  # A mistyped name must not wait for a download.
    if args.cut:
        if args.features:
            raise UserError("--cut needs the video's file, and --features has none.")
        make_folder(args.cut)

    # Libraries log to the standard output, which is for the answers alone.
    with redirect_stdout(sys.stderr):
        with starting(args.checkpoint, None if args.features else args.video):
            ask = inferencer_from(args)
        asked = args.video, args.questions, args.options
        results = ask(*asked, window=args.window, out_dir=args.show_dir)["predictions"]
    from rich.console import Console

    from mmvqa.cli.answers import summary
    from mmvqa.visualization.pictures import picture_path

    console, predictions = Console(), [Prediction(**fields) for fields in results]
    for number, prediction in enumerate(predictions):
        clips = _cut(args, number, prediction) if args.cut else []
        if args.json:
            written = {"clips": list(map(str, clips))} if args.cut else {}
            print(json.dumps(results[number] | written))
            continue
        picture = picture_path(args.show_dir, number) if args.show_dir else None
        console.line(min(number, 1))
        console.print(summary(prediction, args.questions[number], picture, clips))
    failed = [prediction for prediction in predictions if prediction.error]
    for prediction in failed:
        if not (prediction.has_answer or prediction.reply):
            raise UserError(prediction.error)
    return FAILED if args.strict and failed else 0
