"""Frame strips that show which clips a model answered from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mmvqa.evaluation.scoring import is_right
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.video import read_frames, scan_video
from mmvqa.visualization.plots import plain_text, save

_RIGHT, _WRONG, _TRUTH = "#0b7a3e", "#c4301c", "#1f4fd8"
_INCHES_PER_CLIP = 0.62


@dataclass(frozen=True)
class Example:
    """A question, its video's file, and each named model's prediction, with clip times."""

    record: Record
    video: Path
    predictions: Mapping[str, Prediction]


def _chosen(prediction: Prediction, count: int) -> np.ndarray:
    if prediction.clip_scores is None:
        return np.ones(count, bool)
    scores = np.array(prediction.clip_scores)
    return (scores > 0.5) | (np.arange(count) == scores.argmax())


def _draw(axes: Axes, example: Example) -> None:
    record, models = example.record, len(example.predictions)
    times = np.array(next(iter(example.predictions.values())).clip_times)
    middles = scan_video(example.video).searchsorted(times.mean(1), "right") - 1
    frames = read_frames(example.video, middles.tolist())
    for row, (name, prediction) in enumerate(example.predictions.items()):
        for clip, chosen in enumerate(_chosen(prediction, len(times))):
            box = (clip + 0.04, clip + 0.96, row + 0.96, row + 0.04)
            axes.imshow(frames[clip], extent=box, alpha=1.0 if chosen else 0.2)
            if chosen and prediction.clip_scores is not None:
                axes.add_patch(Rectangle((clip + 0.04, row + 0.04), 0.92, 0.92, fill=False, lw=2))
        right = is_right(record, prediction)
        verdict = f"{'✓' if right else '✗'} {prediction.prediction}"
        axes.text(-0.15, row + 0.5, name, ha="right", va="center")
        axes.text(len(times) + 0.15, row + 0.5, verdict, va="center", c=_RIGHT if right else _WRONG)
    edges = np.append(times[:, 0], times[-1, 1])
    for span in record.spans or ():
        start, end = np.interp(span, edges, np.arange(len(edges)))
        axes.plot([start, end], [models + 0.1] * 2, color=_TRUTH, lw=4, solid_capstyle="butt")
        axes.text(
            (start + end) / 2, models + 0.22, "true evidence", ha="center", va="top", c=_TRUTH
        )
    axes.set_title(f"{record.question}   (answer: {record.answer})", loc="left", x=0.09)
    axes.set(xlim=(-1.8, len(times) + 2.2), ylim=(models + 0.5, 0))
    axes.axis("off")


@plain_text
def draw_evidence(path: Path, examples: Sequence[Example], caption: str) -> None:
    """Draw a strip per example and model: the chosen clips are framed, and the others faded."""
    clips = max(len(p.clip_times or ()) for e in examples for p in e.predictions.values())
    rows = sum(len(example.predictions) + 1.1 for example in examples)
    size = (clips + 4) * _INCHES_PER_CLIP, rows * _INCHES_PER_CLIP + 0.4
    figure = Figure(size, layout="constrained")
    for axes, example in zip(
        figure.subplots(len(examples), squeeze=False)[:, 0], examples, strict=True
    ):
        _draw(axes, example)
    figure.supxlabel(caption, fontsize=10, color="0.35")
    save(figure, path)
