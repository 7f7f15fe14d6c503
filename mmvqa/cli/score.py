"""Score predictions, ours or anyone's, against an annotation file."""

import argparse
import json
from pathlib import Path

from mmvqa.cli.annotation_flags import (
    add_annotation_flags,
    add_prediction_flags,
    annotation_settings,
    prediction_settings,
)
from mmvqa.cli.imports import add_imports_argument, import_modules
from mmvqa.cli.terminal import warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        nargs="+",
        type=Path,
        metavar="PREDICTIONS",
        help="a dump, or another tool's file; answers and spans, or tasks, may be in several",
    )
    parser.add_argument(
        "--ann",
        required=True,
        type=Path,
        metavar="FILE",
        help="the annotations, or a folder of task files",
    )
    parser.add_argument(
        "--spans", type=Path, metavar="FILE", help="the true spans, such as gsub_val.json"
    )
    parser.add_argument(
        "--count",
        action="store_true",
        help="the answers are counts: add their mean squared error (automatic for TGIF-QA)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_imports_argument(parser)
    add_prediction_flags(parser)
    add_annotation_flags(parser)


def run(args: argparse.Namespace) -> None:
    from rich.console import Console

    from mmvqa.evaluation.intervals import full_scores
    from mmvqa.evaluation.scoring import score_notes
    from mmvqa.evaluation.table import metrics_table
    from mmvqa.io.annotations.reader import read_annotation_file
    from mmvqa.io.prediction_files import read_predictions

    import_modules(args.imports)
    settings = prediction_settings(args)
    file = read_annotation_file(args.ann, spans=args.spans, **annotation_settings(args))
    records = file.checked().records
    predictions = read_predictions(args.predictions, records, file.has_ids, settings)
    metrics = full_scores(records, predictions, args.count)
    if "accuracy" in metrics:
        for name, what in (("missing", "no prediction"), ("unparsed", "a reply that is no option")):
            if 2 * metrics.get(name, 0) >= len(records):
                warn(f"{metrics[name]:,} of {len(records):,} questions have {what}, and are wrong.")
    for note in score_notes(records, predictions):
        warn(note)
    has_answers = any(prediction.has_answer for prediction in predictions.values())
    if records[0].answer is None and has_answers:
        warn(f"{args.ann} has no answers, so there is no accuracy.")
    if "miou" in metrics:
        if "miou/whole_video" not in metrics and "duration" in map(str.lower, file.unused_columns):
            warn("the baselines need each video's length. Name it with --column duration=NAME.")
    elif args.spans or ("accuracy" not in metrics and any(record.spans for record in records)):
        warn("no question with a true span has a predicted one, so there is no grounding score.")
    elif "accuracy" not in metrics and not has_answers:
        warn("the predictions hold only spans. Give the true ones with --spans FILE.")
    if args.json:
        print(json.dumps(metrics, indent=2))
    else:
        Console().print(metrics_table(metrics))
