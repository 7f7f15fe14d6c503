"""The audited videos that share a source with each other, or with a training video."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mmvqa.audit.data.same_frames import alike_in_frames
from mmvqa.audit.data.splits import AuditData, sample_videos
from mmvqa.evaluation.sources import (
    Likeness,
    group,
    grouped_as,
    likenesses,
    with_sources,
)
from mmvqa.io.records import Record

_EXAMPLES = 4


@dataclass(frozen=True)
class Copies:
    """What was found of videos that share a source.

    Attributes:
        groups: The audited videos of each source that has several.
        in_training: The audited videos that share one with a training video.
        like_training: Others, whose questions are merely like a training video's.
        compared: Of how many ``audited`` and ``training`` videos the frames were compared.
        examples: Pairs of ``copies``, and pairs of an audited and a training video (``overlap``).
    """

    groups: list[list[str]] = field(default_factory=list)
    in_training: list[str] = field(default_factory=list)
    like_training: list[str] = field(default_factory=list)
    compared: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[Likeness]] = field(default_factory=dict)


def _draw(pairs: Sequence[Likeness]) -> list[Likeness]:
    """Draw at random, the sure ones first, and no video twice."""
    drawn: list[Likeness] = []
    shuffled = (pairs[row] for row in np.random.default_rng(0).permutation(len(pairs)))
    for pair in sorted(shuffled, key=lambda pair: not pair.sure):
        shown = {video for other in drawn for video in (other.first, other.second)}
        if len(drawn) < _EXAMPLES and shown.isdisjoint((pair.first, pair.second)):
            drawn.append(pair)
    return drawn


def _across(pairs: Sequence[Likeness], audited: set[str], training: set[str]) -> list[Likeness]:
    """Return the pairs of an audited video and a training one, in that order."""
    turned = (replace(pair, first=pair.second, second=pair.first) for pair in pairs)
    same = [Likeness(video, video, "name") for video in sorted(audited & training)]
    return same + [p for p in (*pairs, *turned) if p.first in audited and p.second in training]


def find_copies(data: AuditData, whole: Sequence[Record]) -> Copies:
    """Give the records of ``data`` their sources. ``whole`` is all the split, before any limit."""
    audited, training = data.audited, data.training
    sample = sample_videos(training.records) if training else set()
    others = {v: path for v, path in training.videos.items() if v in sample} if training else {}
    in_frames, compared = alike_in_frames(others | audited.videos)
    within = likenesses(whole) + in_frames
    firsts, members = group(whole, within), dict[str, list[str]]()
    for video in sorted(audited.videos):
        members.setdefault(firsts[video], []).append(video)
    across, seen, videos = [], set(), set(audited.videos)
    if training:
        both = [*whole, *training.records]
        pairs = likenesses(both) + in_frames
        across = _across(pairs, videos, set(training.videos))
        surely = group(both, [pair for pair in pairs if pair.sure])
        trained_on = {surely[video] for video in training.videos}
        seen = {video for video in videos if surely[video] in trained_on}
        data.training = replace(training, records=with_sources(training.records, in_frames))
    data.keep(grouped_as(audited.records, firsts))
    joined = (p for p in within if {p.first, p.second} <= videos)
    return Copies(
        groups=[videos for videos in members.values() if len(videos) > 1],
        in_training=sorted(seen),
        like_training=sorted({pair.first for pair in across} - seen),
        compared={"audited": len(compared & videos), "training": len(compared & others.keys())},
        examples={
            "copies": _draw([p for p in joined if firsts[p.first] == firsts[p.second]]),
            "overlap": _draw([pair for pair in across if pair.sure or not seen]),
        },
    )
