"""Scores as a table for the terminal."""

from collections.abc import Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from mmvqa.evaluation.grounding import BASELINES, FIGURES
from mmvqa.messages import printable

_COUNTS = ("total", "missing", "missing_spans", "unknown")


def metrics_table(metrics: Mapping[str, float]) -> Table:
    """Return a row for each figure, beside its number of questions and its baselines."""
    baselines = [name for name in BASELINES if f"miou/{name}" in metrics]
    beside = {f"{figure}/{name}" for figure in FIGURES for name in baselines} | {"total_spans"}
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("metric", overflow="fold")
    for heading in ("value", "questions", *(name.replace("_", " ") for name in baselines)):
        table.add_column(heading, justify="right")
    for name, value in metrics.items():
        if name in beside or name in _COUNTS or name.startswith("total/"):
            continue
        questions = metrics.get(_total_of(name))
        table.add_row(
            Text(printable(name)),
            f"{value:.2f}",
            "" if questions is None else f"{questions:.0f}",
            *(f"{metrics[f'{name}/{b}']:.2f}" for b in baselines if name in FIGURES),
        )
    for name in _COUNTS:
        if name in metrics:
            table.add_row(name, f"{metrics[name]:.0f}")
    return table


def _total_of(name: str) -> str:
    """Return the key of the number of questions behind a figure."""
    if name in FIGURES:
        return "total_spans"
    figure, slash, kind = name.partition("/")
    return f"total{slash}{kind}" if figure in ("accuracy", "mse") else ""
