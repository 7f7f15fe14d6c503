"""Moments in real footage: a brief clip in a long video, absent things, before and after."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from benchmarks.clip_captions import CAPTIONS
from benchmarks.timing import Figures, empty_cache
from mmvqa.apis import find
from mmvqa.config.splits import SPLITS, read_split
from mmvqa.evidence.premises import premise_of
from mmvqa.io.records import Span, rows_by_video
from mmvqa.io.video.encoding import FrameEncoder, writing_mp4
from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.models.pretrained import ImageTextMatcher
from mmvqa.progress import progress

# Lossless, so that a frame which comes again is embedded once. The index looks twice a second.
_FPS, _SIZE, _CODEC = 2, (320, 240), {"preset": "ultrafast", "qp": "0"}
_NEEDLE, _MINUTES = 4, 25
_ABSENT = """a dolphin, a fire engine, sushi, a harp, a windmill, a camel, a snowman, an astronaut,
a lighthouse, a basketball game, a parrot, a sewing machine, a strawberry, a sailing ship,
a squirrel, a woman applying makeup, a man mowing a lawn, a child on a swing, a kangaroo,
a typewriter"""


@dataclass(frozen=True)
class Clip:
    """A clip's frames, and two texts to find it by.

    Attributes:
        caption: A model-labelled one, or else its statement.
        statement: Its first question, with the answer put in. It may suit other clips as well.
    """

    path: Path
    frames: list[np.ndarray]
    caption: str
    statement: str


def read_clips(data_root: str) -> list[Clip]:
    clips = []
    for name in SPLITS:
        split = read_split({"type": "mmvqa.MSVDQA", "data_root": data_root, "split": name})
        for video, rows in rows_by_video(split.records).items():
            if (path := split.videos[video]) is not None:
                times, first = scan_video(path), split.records[rows[0]]
                shown = times.searchsorted(np.arange(times[0], times[-1], 1 / _FPS), "right") - 1
                frames = [
                    np.asarray(Image.fromarray(f).resize(_SIZE))
                    for f in read_frames(path, shown.tolist())
                ]
                statement = premise_of(first.question, first.answer or "").event or first.question
                clips.append(Clip(path, frames, CAPTIONS.get(path.stem, statement), statement))
    return clips


def _join(parts: Sequence[Sequence[np.ndarray]], path: Path) -> list[Span]:
    """Write a video, and return each part's seconds in it."""
    with writing_mp4(path) as out:
        encoder = FrameEncoder(out, "libx264", _CODEC, Fraction(1, _FPS))
        for tick, frame in enumerate(frame for part in parts for frame in part):
            encoder.add(frame, tick, tick + 1)
        encoder.finish()
    ends = np.cumsum(list(map(len, parts))) / _FPS
    return list(zip([0, *ends], ends, strict=False))


def _share_in(moments: Sequence[dict[str, float]], span: Span) -> float:
    """Return how much of the best moment lies in a span."""
    if not moments:
        return 0.0
    start, end = moments[0]["start"], moments[0]["end"]
    return max(min(end, span[1]) - max(start, span[0]), 0) / (end - start)


def _hidden(clip: Clip, others: list[Clip], rng: np.random.Generator, path: Path) -> Span:
    parts: list[list[np.ndarray]] = []
    while sum(map(len, parts)) < _MINUTES * 60 * _FPS:
        parts.append(others[rng.integers(len(others))].frames)
    start, place = max(len(clip.frames) // 2 - _NEEDLE, 0), int(rng.integers(len(parts)))
    parts.insert(place, clip.frames[start : start + _NEEDLE * _FPS])
    return _join(parts, path)[place]


def measure(data_root: str, half: int, seed: int, dtype: str | None) -> Figures:
    """Search for every other clip. The settings were chosen on half 0."""
    clips, rng = read_clips(data_root), np.random.default_rng(seed)
    first, sides = list[list[bool]](), {"before": list[bool](), "after": list[bool]()}
    with empty_cache() as folder, progress("Placing", len(clips[half::2])) as show:
        for number, clip in enumerate(clips[half::2]):
            others = [other for other in clips if other is not clip]
            span = _hidden(clip, others, rng, long := folder / f"long{number}.mp4")
            first.append(
                [
                    _share_in(find(t, long, dtype=dtype), span) >= 0.5
                    for t in (clip.caption, clip.statement)
                ]
            )
            pair = [others[place].frames for place in rng.choice(len(others), 2, replace=False)]
            for order in (1, -1):
                one, two = pair[::order]
                spans = _join([one, clip.frames, two], short := folder / f"{number}_{order}.mp4")
                for word, side in ("before", spans[0]), ("after", spans[2]):
                    found = find(f"what is shown {word} {clip.caption}?", short, dtype=dtype)
                    sides[word].append(_share_in(found, side) > 0.5)
            show(number + 1)
        things = [" ".join(thing.split()) for thing in _ABSENT.split(",")]
        with patch.object(ImageTextMatcher, "embed_frames") as again:
            nothing = [not find(f"is there {thing}?", long, dtype=dtype) for thing in things]
    by_caption, by_statement = zip(*first, strict=True)
    return {
        "placements": len(first),
        f"the {_NEEDLE}-second clip is the first hit in {_MINUTES} minutes": sum(by_caption),
        "the same, by its first question and answer": sum(by_statement),
        "absent things": len(nothing),
        "nothing matches": sum(nothing),
        "batches of frames embedded by those later searches": again.call_count,
        "questions of each of before and after": len(sides["after"]),
        **{f"{word}: mostly on the right clip": sum(right) for word, right in sides.items()},
    }
