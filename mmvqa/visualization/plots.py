"""The plot of a sweep."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmvqa.io.files import atomic_write


def _draw_row(panel: Axes, place: int, values: Sequence[float]) -> dict[str, Any]:
    """Draw one setting's seeds, and return each mark that this took under what it stands for."""
    mean = np.mean(values)
    marks: dict[str, Any] = {"Mean over seeds": panel.plot(mean, place, "o", color="C0")[0]}
    if len(values) > 1:
        bar = panel.errorbar(mean, place, xerr=np.std(values, ddof=1), color="C0", capsize=3)
        marks["± 1 standard deviation"] = bar
    marks["One seed"] = panel.plot(values, [place + 0.2] * len(values), "|", color="0.4")[0]
    return marks


# Otherwise matplotlib reads text between dollar signs as a formula.
@mpl.rc_context({"text.parse_math": False})
def plot_comparison(path: Path, rows: Sequence[tuple[str, Mapping[str, Sequence[float]]]]) -> None:
    """Draw a panel per figure and a line per labelled row: the seeds, their mean and spread."""
    names = list(dict.fromkeys(name for _, figures in rows for name in figures))
    labels = [label.replace(" ", "\n") for label, _ in rows]
    lines = sum(label.count("\n") + 2 for label in labels)
    figure = Figure((3.5 + 2.6 * len(names), 1.3 + 0.19 * lines), layout="constrained")
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    marks: dict[str, Any] = {}
    for panel, name in zip(panels, names, strict=True):
        for place, (_, figures) in enumerate(rows):
            if values := figures.get(name):
                marks |= _draw_row(panel, place, values)
        panel.set_title(name)
        panel.grid(color="0.9")
    panels[0].set_yticks(range(len(rows)), labels, fontsize=9)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=3, frameon=False)
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=110)
