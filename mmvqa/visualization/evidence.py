"""Frame strips that show which clips a model answered from."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from mmvqa.evaluation.scoring import is_right
from mmvqa.io.predictions import (
    Prediction,
    chosen_clips,
    evidence_spans,
    is_undecided,
    quoted_lines,
    reads_whole_video,
)
from mmvqa.io.records import Record, Span
from mmvqa.io.video.frame_times import frame_times
from mmvqa.io.video.reading import pass_frames
from mmvqa.messages import clock, clock_span
from mmvqa.visualization.lettering import font_for, one_line, wrap

_RIGHT, _WRONG, _TRUTH, _CHOSEN = "#0b7a3e", "#c4301c", "#1f4fd8", "#f07800"
_INK, _FAINT, _BLANK = "#1a1a1a", "#666666", "#b9bec6"
# In pixels: the strip, the space around it and between its clips, and a clip's longest side.
_WIDTH, _MARGIN, _GAP, _LARGEST = 1200, 16, 6, 240
_FRAMES_OF_A_MOMENT = 5


def clip_frames(video: str | Path, clip_times: Sequence[Span]) -> list[np.ndarray]:
    """Return each clip's middle frame as uint8 RGB, no larger than a strip shows it."""
    starts = frame_times(Path(video))[:-1]
    first, after = starts.searchsorted(np.array(clip_times).T - 1e-6)
    # A clip in which no frame starts shows the one before.
    middles = np.where(first < after, (first + after) // 2, first - 1).clip(0).tolist()
    small: dict[int, np.ndarray] = {}

    def shrink(position: int, pixels: np.ndarray) -> None:
        image = Image.fromarray(pixels)
        image.thumbnail((_LARGEST, _LARGEST))
        small[position] = np.asarray(image)

    pass_frames(Path(video), set(middles), shrink, "pyav")
    return [small[position] for position in middles]


def _tile(frame: np.ndarray | None, size: tuple[int, int], chosen: bool | None) -> Image.Image:
    """Return a clip's picture: framed if chosen, faded if not, and plain if nothing chooses."""
    if frame is None:
        tile = Image.new("RGB", size, _BLANK)
    else:
        tile = ImageOps.pad(Image.fromarray(frame), size, color="white")
    if chosen:
        ImageDraw.Draw(tile).rectangle((0, 0, size[0] - 1, size[1] - 1), outline=_CHOSEN, width=5)
    elif chosen is not None:
        tile = Image.blend(tile, Image.new("RGB", size, "white"), 0.6)
    return tile


def _clips(
    frames: Sequence[np.ndarray] | None,
    prediction: Prediction,
    spans: Sequence[Span],
    most: int = 0,
) -> Image.Image:
    """Return the clips in rows, each over its share of the true spans, its time and its score."""
    scores, times = prediction.clip_scores, prediction.clip_times
    count = len(frames) if frames is not None else len(scores or times or ())
    if count == 0:
        return Image.new("RGB", (_WIDTH, 0))
    columns = min(count, most or (8 if count <= 32 and count % 10 else 10))
    width = min((_WIDTH - 2 * _MARGIN + _GAP) // columns - _GAP, _LARGEST)
    aspect = 0.3 if frames is None else np.clip(frames[0].shape[0] / frames[0].shape[1], 0.3, 1.3)
    height = round(width * aspect)
    row_height = height + 34
    image = Image.new("RGB", (_WIDTH, -(-count // columns) * row_height), "white")
    draw, font, chosen = ImageDraw.Draw(image), font_for("", 13), chosen_clips(prediction)
    for clip in range(count):
        x, y = _MARGIN + clip % columns * (width + _GAP), clip // columns * row_height
        frame = None if frames is None else frames[clip]
        image.paste(_tile(frame, (width, height), chosen[clip] if chosen else None), (x, y))
        y += height
        label = clock(times[clip][0]) if times else f"clip {clip + 1}"
        label += f" · {scores[clip]:.2f}" if scores and not most else ""
        color = _INK if chosen and chosen[clip] else _FAINT
        draw.text((x + width / 2, y + 10), label, color, font, anchor="ma")
        for span in spans if times else ():
            start, end = np.interp(span, times[clip], (x, x + width))  # type: ignore[index]
            if end - start >= 1 or (span[0] == span[1] and x < start < x + width):
                draw.rectangle((start, y + 2, max(end - 1, start + 2), y + 7), _TRUTH)
    return image


def _paragraph(text: str, size: int, color: str, most_lines: int) -> Image.Image:
    line = one_line(text)
    font, step = font_for(line, size), round(1.35 * size)
    lines = wrap(line, font, _WIDTH - 2 * _MARGIN, most_lines)
    image = Image.new("RGB", (_WIDTH, len(lines) * step + 6), "white")
    for row, words in enumerate(lines):
        ImageDraw.Draw(image).text((_MARGIN, row * step), words, color, font)
    return image


def _verdict(record: Record, prediction: Prediction) -> tuple[str, str]:
    """Return the line that states the answer, and its colour."""
    text = one_line(prediction.prediction or "", 150)
    if prediction.confidence is not None:
        text += f" ({prediction.confidence:.0%})"
    if record.answer is None:
        return f"Answer: {text}", _INK
    if is_right(record, prediction):
        return f"Right: {text}", _RIGHT
    return f"Wrong: {text}. The answer is: {record.answer}", _WRONG


def _legend(prediction: Prediction, frames: Sequence[np.ndarray] | None, has_spans: bool) -> str:
    if frames is not None and len(frames) == 1 and not prediction.clip_times:
        return "This is a still picture, so it has no moment to mark."
    parts = ["This model reads every clip, and marks no evidence."]
    if prediction.clip_scores is not None:
        parts = ["The answer comes from the framed clips. Each label ends in the clip's score."]
    if reads_whole_video(prediction):
        parts = [
            prediction.note or "No moment stands out.",
            "The answer comes from the whole video.",
        ]
    elif prediction.moments is not None:
        spans = ", ".join(clock_span(*span) for span in evidence_spans(prediction))
        parts += [f"Evidence: {spans}.", prediction.note or ""]
    elif prediction.span is not None:
        parts.append(f"Strongest run: {clock_span(*prediction.span)}.")
    if is_undecided(prediction):
        parts.append("All scores are near 0.5, so the choice tells little.")
    if has_spans:
        parts.append("Blue line: the true evidence.")
    if frames is None:
        parts.append("No frames are available.")
    return " ".join(parts)


def _stacked(parts: Sequence[Image.Image]) -> Image.Image:
    margins = (_MARGIN - _GAP, _GAP), (0, 0), (0, 0)
    return Image.fromarray(np.pad(np.vstack([*map(np.array, parts)]), margins, constant_values=255))


def draw_strip(
    frames: Sequence[np.ndarray] | None, prediction: Prediction, record: Record | None = None
) -> Image.Image:
    """Draw one video's clips: the chosen ones framed, the others faded, each with its score.

    Args:
        frames: One uint8 RGB frame per clip, as from ``clip_frames``. None draws blank clips.
        prediction: The model's answer.
        record: Its question. With it, the picture also has the question, the answer, the true
            spans and a legend.
    """
    spans = (record.spans or ()) if record and prediction.clip_times else ()
    parts = [_clips(frames, prediction, spans)]
    if record is not None:
        verdict, color = _verdict(record, prediction)
        parts[:0] = _paragraph(record.question, 22, _INK, 3), _paragraph(verdict, 19, color, 2)
        parts.append(_paragraph(_legend(prediction, frames, bool(spans)), 14, _FAINT, 3))
        parts += [_paragraph(line, 14, _INK, 2) for line in quoted_lines(prediction.quotes)]
    return _stacked(parts)


def draw_moment(video: Path, span: Span, caption: str) -> Image.Image:
    """Draw a few frames of one moment, under a caption."""
    times = list(pairwise(np.linspace(*span, _FRAMES_OF_A_MOMENT + 1).tolist()))
    row = _clips(clip_frames(video, times), Prediction("", clip_times=times), ())
    return _stacked([_paragraph(caption, 16, _INK, 3), row])


def draw_comparison(
    examples: Sequence[tuple[Record, Path, Mapping[str, Prediction]]], caption: str
) -> Image.Image:
    """Draw each question over its video, with a row of clips for each named model's answer."""
    parts = []
    for record, video, predictions in examples:
        parts.append(_paragraph(record.question, 22, _INK, 1))
        for name, prediction in predictions.items():
            verdict, color = _verdict(record, prediction)
            frames = clip_frames(video, prediction.clip_times or ())
            parts.append(_paragraph(f"{name} · {verdict}", 16, color, 1))
            parts.append(_clips(frames, prediction, record.spans or (), len(frames)))
    return _stacked([*parts, _paragraph(caption, 14, _FAINT, 2)])
