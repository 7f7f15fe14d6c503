"""Find the repairs that help a model, and save it with them."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmvqa.cli.annotation_flags import add_annotation_flags, annotation_settings
from mmvqa.cli.model_flags import add_model_arguments, options_from
from mmvqa.cli.startup import starting
from mmvqa.cli.terminal import warn
from mmvqa.messages import printable

if TYPE_CHECKING:
    from rich.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("--ann", type=Path, required=True, metavar="FILE", help="questions with answers, to fit on")
    add("--videos", type=Path, metavar="DIR", help="their folder (default: the file's)")
    add(
        "--max-error",
        type=float,
        metavar="PERCENT",
        help="decline unsure answers, so that at most this share of the rest are wrong",
    )
    add(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .json file, which is then a MODEL",
    )
    add_annotation_flags(parser)


def _change(found: Mapping[str, float] | None) -> str:
    return "{value:+.1f} ({low:+.1f} to {high:+.1f})".format(**found) if found else ""


def _steps(found: Mapping[str, Any]) -> "Table":
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for step in found["steps"]:
        figures = "{measure} {before:.1f} to {after:.1f}".format(**step)
        if step["measure"] == "declined":
            figures = "declines {after:.1f}% of other videos' questions, and {before:.1f}% of a "
            figures = f"{figures}video's own".format(**step)
        elif step["change"]:
            figures += f", {_change(step['change'])}"
        verdict = "[green]kept[/]" if step["kept"] else "[dim]not kept[/]"
        table.add_row(verdict, f"{step['name']}: {step['reason']}\n[dim]{figures}[/]")
    return table


def _cost(cost: Mapping[str, Any] | None) -> str:
    if cost is None:
        return "The model is asked no more than before, so it takes no longer."
    if seconds := cost["seconds"]:
        return "A question took {:.2g} s, and now takes {:.2g} s.".format(*seconds)
    return "A question took {:.1f} requests, and now takes {:.1f}.".format(*cost["answers"])


def _conclusions(found: Mapping[str, Any]) -> Iterator[str]:
    from mmvqa.repair.threshold import CONFIDENCE

    data = f"{found['questions']:,} questions about {found['videos']:,} videos"
    before, after = (found[key]["value"] for key in ("before", "after"))
    if found["kept"] and not any(s["kept"] and s["measure"] == "accuracy" for s in found["steps"]):
        yield f"No answer changes. On {data}, the accuracy is {before:.1f}."
        yield _cost(found["cost"])
    elif found["kept"]:
        yield (
            f"Accuracy on held-out videos goes from {before:.1f} to {after:.1f}: "
            f"{_change(found['gain'])}, with a 95% interval from {data}."
        )
        yield _cost(found["cost"])
    else:
        yield f"Nothing helps on {data}, so no answer changes. The accuracy is {before:.1f}."
    if (limit := found["max_error"]) is None:
        return
    if threshold := found["threshold"]:
        yield (
            f"With {CONFIDENCE:.0%} confidence, at most {limit:g}% of its answers to such "
            "questions are wrong. Here it answers {answered:.0f}% of them, and {error:.1f}% of "
            "those are wrong.".format(**threshold)
        )
    else:
        yield (
            f"The data cannot support an error of at most {limit:g}%, so no threshold is set. "
            "That takes more questions, a higher --max-error, or a surer model."
        )


def run(args: argparse.Namespace) -> None:
    from rich.console import Console

    with starting(args.checkpoint):
        from mmvqa.repair.run import repair

    given = args.checkpoint, args.ann, args.videos, args.out, options_from(args), args.max_error
    found = repair(*given, args.features or (), annotation_settings(args), args.device)
    for note in found["notes"]:
        warn(note)
    if found["steps"]:
        Console(highlight=False).print(_steps(found), "")
    print(*_conclusions(found), f"Model: {printable(args.out, 1000)}", sep="\n")
