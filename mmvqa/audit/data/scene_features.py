"""Reading the features that videos are grouped into scenes by."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mmvqa.audit.data.splits import AuditData, sample_videos
from mmvqa.audit.measures.result import Corpus
from mmvqa.audit.shortcuts.scenes import SceneFeatures, scene_features
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.config.splits import Split
from mmvqa.config.toolboxes import full_name
from mmvqa.errors import UserError
from mmvqa.features.extraction import video_source
from mmvqa.features.index import FrameIndex
from mmvqa.features.sources import Features, FeatureSource, Videos
from mmvqa.io.records import Span
from mmvqa.io.video.frame_times import cache_frame_times, frame_times
from mmvqa.progress import progress

IMAGE_MODEL, COLOURS = "microsoft/resnet-50", "colors"
_CLIPS = 5


def _named(choice: str) -> Any:
    if choice in (COLOURS, "colours"):
        return video_source({"num_clips": 8, "appearance": {"type": "mmvqa.ColorHistogram"}})
    extractor = {"type": "mmvqa.HFImageExtractor", "name": choice}
    return video_source({"num_clips": _CLIPS, "appearance": extractor})


class _Indexed(FeatureSource):
    """A few evenly spaced frames' vectors, of videos that an index holds."""

    def __init__(self, index: FrameIndex) -> None:
        self.index = index

    def read(self, video: str, path: Path | None, window: Span | None = None) -> Features:
        if path is None or (track := self.index.stored(path)) is None:
            raise UserError(f"{video} is not in the index.")
        edges = np.linspace(track.spans[0, 0], track.spans[-1, 1], _CLIPS + 1)
        return track.at((edges[:-1] + edges[1:]) / 2), None

    def holds(self, data: AuditData) -> bool:
        """Indexing a video costs more than the image model does, so none may be lacking."""
        paths = [*data.audited.videos.values()]
        if data.training:
            paths += map(data.training.videos.get, sample_videos(data.training.records))
        return all(self.index.stored(path) is not None for path in paths if path)


def scene_source(
    models: Sequence[LoadedModel],
    choice: str | None,
    data: AuditData,
    index: FrameIndex | None = None,
) -> tuple[FeatureSource | None, str | None]:
    """Return the features to find scenes by, and their name. Without videos there may be none."""
    for model in () if choice else models:
        features = model.config["features"]
        # A vision tower's features are far too wide.
        if features and full_name(features.get("appearance") or {}) != "mmvqa.VisionTower":
            first = {"motion": None} if features.get("appearance") else {}
            source: Any = video_source({**features, **first, "streams": [0]})
            return source, f"the features of {model.name}"
    if not any(data.audited.videos.values()):
        return None, None
    if not choice and index and (indexed := _Indexed(index)).holds(data):
        return indexed, f"the index of {index.matcher.name}"
    try:
        return _named(choice or IMAGE_MODEL), choice or IMAGE_MODEL
    except UserError as error:
        if choice:
            raise
        reason = str(error).partition("\n")[0]
        data.notes.append(f"Scenes are told apart by their colours alone. {reason}")
        return _named(COLOURS), COLOURS


def _read_scenes(source: FeatureSource, videos: Videos) -> dict[str, SceneFeatures]:
    """Return the scene features of each video that can be read. The caller counts the others."""
    bad = source.find_missing(videos)
    bad |= source.load({video: path for video, path in videos.items() if video not in bad})
    found = {}
    with progress("Reading scenes", len(videos), transient=True) as show:
        for done, (video, path) in enumerate(videos.items(), 1):
            with suppress(UserError):  # Such as features of another width than the audited ones.
                if video not in bad:
                    found[video] = scene_features(source.read(video, path)[0])
            show(done)
    return found


def _to_search(
    source: FeatureSource, training: Split | None, audited: Corpus, notes: list[str]
) -> Corpus:
    if training is not None:
        kept = sample_videos(training.records)
        found = _read_scenes(source, {v: path for v, path in training.videos.items() if v in kept})
        enough = 2 * len(found) >= len(kept)
        if len(found) < len(kept):
            notes.append(
                f"{len(kept) - len(found):,} of {len(kept):,} training videos could not be read, "
                f"so scenes were found among the {'others' if enough else 'audited videos'}."
            )
        if enough:
            return Corpus([record for record in training.records if record.video in kept], found)
    kept = sample_videos(audited.records)
    return Corpus(audited.records, {v: clip for v, clip in audited.features.items() if v in kept})


def _lengths(split: Split) -> dict[str, float]:
    """Return the seconds of each readable video that has true spans, and no stated length."""
    wanted = {r.video for r in split.records if r.spans and not (r.duration or r.window)}
    paths = {video: path for video in wanted if (path := split.videos[video])}
    bad = cache_frame_times(set(paths.values())) if paths else {}
    return {video: float(frame_times(path)[-1]) for video, path in paths.items() if path not in bad}


def read_corpora(source: FeatureSource | None, data: AuditData) -> tuple[Corpus, Corpus]:
    """Return the audited videos, and those to find scenes among: training ones, if it can."""
    videos = data.audited.videos
    features = _read_scenes(source, videos) if source else {}
    audited = Corpus(data.audited.records, features, _lengths(data.audited))
    if source is None:
        return audited, audited
    if lacking := len(videos) - len(audited.features):
        data.notes.append(
            f"{lacking:,} of {len(videos):,} audited videos could not be read, and have no scene."
        )
    return audited, _to_search(source, data.training, audited, data.notes)
