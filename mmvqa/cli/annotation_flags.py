"""The flags that say how to read an annotation file, or a file of predictions."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmvqa.io.prediction_files.opening import PredictionSettings


def add_annotation_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading annotations", "Only an ambiguous file needs these, and its error says which."
    )
    group.add_argument(
        "--answer-as",
        metavar="FORM",
        help="how a multiple-choice answer names its option: text, letter, from0 or from1",
    )
    group.add_argument(
        "--answer-file", metavar="FILE", help="the answers, where a benchmark keeps them apart"
    )
    group.add_argument(
        "--column",
        action="append",
        type=_field_and_name,
        metavar="FIELD=NAME",
        help="the column that holds a field, such as video=clip, or FIELD= for none; repeatable",
    )
    group.add_argument(
        "--decimal", metavar="MARK", help="the decimal mark in times: point or comma"
    )
    group.add_argument(
        "--layout", metavar="NAME", help="read it as this benchmark's file, or as a plain `table`"
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet to read from a workbook")
    group.add_argument(
        "--skip-bad-rows",
        action="store_true",
        help="leave out the rows that cannot be read, and say how many there are",
    )


def annotation_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that are given, as keyword arguments for ``read_annotations``."""
    names = ("answer_as", "answer_file", "decimal", "layout", "sheet", "skip_bad_rows")
    given = {name: getattr(args, name) for name in names} | {"columns": dict(args.column or ())}
    return {name: value for name, value in given.items() if value}


def add_prediction_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading predictions", "Only an ambiguous file needs these, and its error says which."
    ).add_argument
    add("--id-column", metavar="NAME", help="the column that holds the question's id")
    add("--prediction-column", metavar="NAME", help="the column that holds the prediction")
    add("--span-column", metavar="NAME", help="that of the predicted spans, or two: START,END")
    add(
        "--prediction-as",
        choices=["text", "letter", "from0", "from1"],
        help="how a prediction names its option",
    )


def prediction_settings(args: argparse.Namespace) -> "PredictionSettings":
    from mmvqa.io.prediction_files.opening import PredictionSettings

    return PredictionSettings(
        args.id_column, args.prediction_column, args.prediction_as, args.span_column
    )


def _field_and_name(text: str) -> tuple[str, str]:
    field, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write FIELD=NAME, such as video=clip")
    return field, name
