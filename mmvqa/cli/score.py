"""Score predictions, ours or anyone's, against an annotation file."""

import argparse
import json
from pathlib import Path

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.asking import warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        nargs="+",
        type=Path,
        metavar="PREDICTIONS",
        help="a dump, or a NExT-QA or NExT-GQA result file; answers and spans may be in two files",
    )
    parser.add_argument("--ann", required=True, type=Path, metavar="FILE", help="the annotations")
    parser.add_argument(
        "--spans", type=Path, metavar="FILE", help="the true spans, such as gsub_val.json"
    )
    parser.add_argument(
        "--count",
        action="store_true",
        help="the answers are counts: add their mean squared error (automatic for TGIF-QA)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_annotation_flags(parser)


def run(args: argparse.Namespace) -> None:
    from rich.console import Console

    from mmvqa.evaluation.scoring import are_counts, score
    from mmvqa.evaluation.table import metrics_table
    from mmvqa.io.annotations import read_annotations
    from mmvqa.io.prediction_files import read_predictions

    records = read_annotations(args.ann, spans=args.spans, **annotation_settings(args))
    predictions = read_predictions(args.predictions, records, warn)
    metrics = score(records, predictions, count=args.count or are_counts(records))
    if records[0].answer is None:
        warn(f"{args.ann} has no answers, so there is no accuracy.")
    if "miou" not in metrics and args.spans:
        warn("no question with a true span has a predicted one, so there is no grounding score.")
    elif "miou" not in metrics and "accuracy" not in metrics and records[0].answer is not None:
        warn("the predictions hold only spans. Give the true ones with --spans FILE.")
    if args.json:
        print(json.dumps(metrics, indent=2))
    else:
        Console().print(metrics_table(metrics))
