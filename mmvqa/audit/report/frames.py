"""The frames of an audit's report, as small pictures to embed."""

import base64
import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.report.findings import Finding
from mmvqa.audit.shortcuts.scenes import SceneFeatures
from mmvqa.errors import UserError
from mmvqa.io.predictions import Prediction
from mmvqa.io.video.frame_times import frame_times
from mmvqa.io.video.reading import read_frames
from mmvqa.progress import progress
from mmvqa.visualization.evidence import clip_frames

CUES_SHOWN = 8
"""How many words, and how many scenes, the report draws."""
_PICTURED = ("scene", "video", "frames")  # The topics whose examples have a picture.
_SIDE = 160
_MAX_CLIPS, _UNKNOWN_CLIPS = 32, 8


@dataclass
class Frames:
    """Pictures as ``data:`` addresses.

    Attributes:
        scenes: One for each of a scene's most central videos.
        strips: One for each clip, by question id and then by model.
        stills: One for each video of an example, by topic and video.
        notes: What was left out, and why.
    """

    scenes: dict[str, list[str]] = field(default_factory=dict)
    strips: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    stills: dict[tuple[str, str], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _address(frame: np.ndarray) -> str:
    image, file = Image.fromarray(frame), io.BytesIO()
    image.thumbnail((_SIDE, _SIDE))
    image.save(file, "JPEG", quality=82, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _at_places(video: Path, places: Sequence[float]) -> np.ndarray:
    """Return the frames at these shares of the video's length."""
    count = len(frame_times(video)) - 1
    return read_frames(video, [int(place * count) for place in places])


def shown_clips(prediction: Prediction) -> list[int]:
    """Return the clips that a strip shows: all or, of very many, the best of each stretch."""
    scores = prediction.clip_scores or [0] * len(prediction.clip_times or range(_UNKNOWN_CLIPS))
    stretches = np.array_split(range(len(scores)), min(len(scores), _MAX_CLIPS))
    return [max(stretch.tolist(), key=scores.__getitem__) for stretch in stretches]


def _strip(video: Path, prediction: Prediction) -> list[str]:
    clips = shown_clips(prediction)
    if times := prediction.clip_times:
        return list(map(_address, clip_frames(video, [times[clip] for clip in clips])))
    # Precomputed features have no times. Their clips are taken to be evenly spread.
    count = len(prediction.clip_scores or clips)
    return list(map(_address, _at_places(video, [(clip + 0.5) / count for clip in clips])))


def collect_frames(
    figures: Measurements,
    findings: Sequence[Finding],
    files: Mapping[str, Path],
    features: Mapping[str, SceneFeatures],
    gallery: bool,
) -> Frames:
    """Read the frames of the scenes that are shown and, if asked, of the gallery."""
    shown = [cue.names[0] for cue in figures.shortcuts["scene"].cues[:CUES_SHOWN]]
    members = [(scene, video) for scene in shown for video in figures.scenes[scene]]
    examples = [example for group in figures.gallery.values() for example in group if gallery]
    frames, lacking = Frames(), set()
    with progress("Reading frames", len(members) + len(examples), transient=True) as show:
        for done, (scene, video) in enumerate(members, 1):
            try:
                (frame,) = _at_places(files[video], [features[video].place])
                frames.scenes.setdefault(scene, []).append(_address(frame))
            except (KeyError, UserError):
                lacking.add(video)
            show(done)
        for done, example in enumerate(examples, len(members) + 1):
            record, read = example.record, {}
            try:
                for name, prediction in example.predictions.items():
                    clips = str((prediction.clip_times, shown_clips(prediction)))
                    if clips not in read:
                        read[clips] = _strip(files[record.video], prediction)
                    frames.strips.setdefault(record.id, {})[name] = read[clips]
            except (KeyError, UserError):
                lacking.add(record.video)
            show(done)
    stills = {
        (topic, video)
        for topic, pairs in figures.copies.examples.items()
        for pair in pairs
        for video in (pair.first, pair.second)
    }
    for finding in (finding for finding in findings if gallery and finding.topic in _PICTURED):
        stills |= {(finding.topic, example.record.video) for example in finding.examples}
    for topic, video in stills:
        with suppress(KeyError, UserError):
            place = features[video].place if topic == "scene" else 0.5
            frames.stills[topic, video] = _address(_at_places(files[video], [place])[0])
    if not files and (members or examples):
        frames.notes.append("No videos were found, so frames are left out.")
    elif lacking:
        frames.notes.append(
            f"{len(lacking)} of the videos to show are missing or unreadable, so their frames are "
            "left out."
        )
    if files and not gallery:
        frames.notes.append("The dataset makes up its own videos, so the gallery has no frames.")
    return frames
