"""A picture of one question as a model gets it."""

import io
import textwrap
from collections.abc import Sequence
from itertools import product

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure, SubFigure
from PIL import Image
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.structures import VQADataSample
from mmvqa.structures.patches import whole_frames
from mmvqa.visualization.lettering import font_for, one_line

# In inches. Past _MOST_FRAMES, a picture shows an even sample.
_WIDTH, _LINE, _COLUMNS, _MOST_FRAMES = 12, 0.27, 8, 64


def _header(record: Record) -> list[str]:
    spans = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in record.spans or ())
    fields = {
        "Question": record.question,
        "Options": " | ".join(record.options or ()),
        "Answer": record.answer,
        "Evidence": spans,
        "Id": f"{record.id}, of the video {record.video}",
    }
    lines = (one_line(f"{name}: {text}") for name, text in fields.items() if text)
    return [part for line in lines for part in textwrap.wrap(line, 110, max_lines=3)]


def _grid(frames: Sequence[np.ndarray]) -> tuple[int, int, float]:
    """Return the rows and columns that these frames take, and their height in inches."""
    columns, aspect = min(len(frames), _COLUMNS), frames[0].shape[0] / frames[0].shape[1]
    rows = -(-len(frames) // columns)
    return rows, columns, 0.4 + rows * (min(_WIDTH / columns * aspect, 3.6) + 0.45)


def _draw_frames(
    part: SubFigure, frames: Sequence[np.ndarray], labels: Sequence[str], patch: int
) -> None:
    panels = part.subplots(*_grid(frames)[:2], squeeze=False).ravel()
    for panel in panels:
        panel.set_axis_off()
    for panel, frame, label in zip(panels, frames, labels, strict=False):
        panel.imshow(frame.clip(0, 255).astype(np.uint8))
        panel.set_title(label, fontsize=9)
        if patch > 1:
            ys, xs = (np.arange(0, side + 1, patch) - 0.5 for side in frame.shape[:2])
            panel.hlines(ys[1:-1], xs[0], xs[-1], "white", linewidth=0.6)
            panel.vlines(xs[1:-1], ys[0], ys[-1], "white", linewidth=0.6)


def _draw_features(part: SubFigure, clips: np.ndarray, labels: Sequence[str]) -> None:
    panel, (low, high) = part.subplots(), np.percentile(clips, [1, 99])
    image = panel.imshow(clips, aspect="auto", vmin=low, vmax=high, interpolation="none")
    rows = range(0, len(clips), -(-len(clips) // 16))
    panel.set_yticks(rows, [labels[row] for row in rows], fontsize=9)
    panel.set_xlabel("Channel")
    part.colorbar(image, label="Value", extend="both")


# Otherwise matplotlib reads text between dollar signs as a formula.
@mpl.rc_context({"text.parse_math": False})
def draw_input(
    clips: Tensor, sample: VQADataSample, footage: Sequence[np.ndarray] | None = None
) -> Image.Image:
    """Draw a question over its frames, its patches, or a heat map of its features.

    Args:
        clips: Features ``[K, C]``, frames ``[K, clip_len, H, W, 3]``, or ``Patchify``'s patches.
        sample: The question, and the clips' times.
        footage: Beside features, a frame of each clip.
    """
    if clips.ndim not in (2, 5):
        raise UserError(f"The pipeline gives {list(clips.shape)}: neither features nor frames.")
    times = [f": {start:.1f}-{end:.1f} s" for start, end in sample.clip_times or ()]
    names = [f"Clip {n}{time}" for n, time in enumerate(times or [""] * len(clips), 1)]
    title = f"The model gets {str(clips.dtype).removeprefix('torch.')} {list(clips.shape)}"
    frames, labels, patch = list(footage or ()), names, 1
    caption = "The middle frame of each clip. The model gets only the features"
    if clips.ndim == 5:
        frames = list(whole_frames(clips).flatten(0, 1).numpy())
        patch = frames[0].shape[0] // clips.shape[2]
        caption = title + (f": patches of {patch}×{patch} pixels" if patch > 1 else ": frames")
        if clips.shape[1] > 1:
            labels = [f"{name}\nframe {n + 1}" for name, n in product(names, range(clips.shape[1]))]
    if (step := -(-len(frames) // _MOST_FRAMES)) > 1:
        frames, labels, caption = frames[::step], labels[::step], f"{caption} (one in {step} shown)"

    lines = _header(sample.record)
    heights = [_LINE * (len(lines) + 0.5), *([_grid(frames)[2]] if frames else [])]
    heights += [1.6 + 0.16 * min(len(clips), 16)] if clips.ndim == 2 else []
    figure = Figure((_WIDTH, sum(heights)), layout="constrained")
    header, *parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights).flat
    font = mpl.font_manager.FontProperties(fname=str(font_for("".join(lines), 12).path), size=12)
    header.text(0.01, 0.5, "\n".join(lines), va="center", linespacing=1.5, fontproperties=font)
    if frames:
        parts[0].suptitle(caption)
        _draw_frames(parts[0], frames, labels, patch)
    if clips.ndim == 2:
        parts[-1].suptitle(f"{title}: features")
        _draw_features(parts[-1], clips.float().numpy(), names)
    figure.savefig(file := io.BytesIO(), format="png", dpi=100)
    return Image.open(file).convert("RGB")
