"""Scores as a table for the terminal."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from mmvqa.evaluation.grounding import BASELINES, FIGURES, NO_TIME_WORDS
from mmvqa.evaluation.scoring import COUNTS
from mmvqa.messages import printable

_OFFICIAL = {"accuracy_tasks": "tasks", "accuracy_pairs": "pairs"}
_IN_PAPERS = {"iou@0.5": "iou@0.5 (R1@0.5)", "iou@0.7": "iou@0.7 (R1@0.7)", "map": "map (mAP)"}
_FIRST = ("accuracy", "declined", "accuracy_answered")
_GUESSES = {
    "accuracy_commonest": "commonest answer",
    "accuracy_prior": "training prior",
    "accuracy_inverted_prior": "inverted prior",
}


def metrics_table(metrics: Mapping[str, float]) -> Table:
    """Return a row for each figure, beside its number of questions and its baselines."""
    baselines = [name for name in BASELINES if f"miou/{name}" in metrics]
    grounding = (*FIGURES, "total_spans")
    beside = {name for name in metrics if name.partition("/")[0] in grounding} - set(FIGURES)
    beside |= {f"{name}_{end}" for name in ("accuracy", *_OFFICIAL) for end in ("low", "high")}
    beside |= {"total_answered", "total_tasks", "total_pairs", *_GUESSES}
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=bool(baselines))  # To fit 80 columns.
    table.add_column("metric", overflow="fold")
    for heading in ("value", "questions", *(name.replace("_", "\n") for name in baselines)):
        table.add_column(heading, justify="right")
    for name in sorted(metrics, key=lambda name: (name not in _OFFICIAL, name not in _FIRST)):
        if name in beside or name in COUNTS or name.startswith("total/"):
            continue
        if name in FIGURES:
            table.add_row(*_grounding_row(metrics, name, "", baselines))
            continue
        questions = metrics.get(_total_of(name))
        table.add_row(
            Text(printable(name) + " (official)" * (name in _OFFICIAL)),
            f"{metrics[name]:.2f}",
            "" if questions is None else f"{questions:.0f}",
        )
        if unit := _OFFICIAL.get(name):
            table.add_row(f"  {unit}", f"{metrics.get(f'total_{unit}', 0):.0f}")
        if name in ("accuracy", *_OFFICIAL) and f"{name}_low" in metrics:
            low, high = metrics[f"{name}_low"], metrics[f"{name}_high"]
            table.add_row("  95% interval", f"{low:.2f} to {high:.2f}")
        if name == "accuracy" and "accuracy_low" in metrics:
            for key in filter(metrics.__contains__, _GUESSES):
                table.add_row(f"  {_GUESSES[key]}", f"{metrics[key]:.2f}")
    if apart := [name for name in FIGURES if name + NO_TIME_WORDS in metrics]:
        table.add_row("without time words")
        for name in apart:
            table.add_row(*_grounding_row(metrics, name, NO_TIME_WORDS, baselines))
    for name in COUNTS:
        if name in metrics:
            table.add_row(name, f"{metrics[name]:.0f}")
    return table


def _grounding_row(
    metrics: Mapping[str, float], name: str, group: str, baselines: Sequence[str]
) -> list[str]:
    return [
        "  " * bool(group) + _IN_PAPERS.get(name, name),
        f"{metrics[name + group]:.2f}",
        f"{metrics[f'total_spans{group}']:.0f}",
        *(f"{metrics[f'{name}{group}/{baseline}']:.2f}" for baseline in baselines),
    ]


def _total_of(name: str) -> str:
    """Return the key of the number of questions behind a figure."""
    if name == "accuracy_answered":
        return "total_answered"
    figure, slash, kind = name.partition("/")
    over_all = ("accuracy", "accuracy_normalized", "accuracy_tasks", "declined", "mse")
    return f"total{slash}{kind}" if figure in over_all else ""
