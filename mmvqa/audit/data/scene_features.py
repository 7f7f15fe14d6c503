"""Reading the features that videos are grouped into scenes by."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from statistics import fmean
from time import perf_counter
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
_CLIPS, _TIMED_VIDEOS = 5, 4

_Files = Sequence[tuple[str, Path | None]]
"""Videos' ids and files. Two splits may give one id to different files."""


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

    def holds(self, videos: _Files) -> bool:
        """Indexing a video costs more than the image model does, so none may be lacking."""
        return all(self.index.stored(path) is not None for _, path in videos if path)


class SceneSource:
    """Chooses the features to find scenes by. ``choice`` is that of ``--scenes``."""

    def __init__(self, models: Sequence[LoadedModel], choice: str | None, data: AuditData) -> None:
        self._models, self._choice, self._data = models, choice, data
        self._notes: list[str] = []
        if choice:  # A mistake in it must not wait for the answers.
            self._extractor  # noqa: B018

    @cached_property
    def _checkpoint(self) -> LoadedModel | None:
        for model in () if self._choice else self._models:
            features = model.config["features"]
            # A vision tower's features are far too wide.
            if features and full_name(features.get("appearance") or {}) != "mmvqa.VisionTower":
                return model
        return None

    @cached_property
    def _extractor(self) -> tuple[Any, str | None]:
        if model := self._checkpoint:
            features = model.config["features"]
            first = {"motion": None} if features.get("appearance") else {}
            source = video_source({**features, **first, "streams": [0]})
            return source, f"the features of {model.name}"
        if not any(self._data.audited.videos.values()):
            return None, None
        try:
            return _named(self._choice or IMAGE_MODEL), self._choice or IMAGE_MODEL
        except UserError as error:
            if self._choice:
                raise
            reason = str(error).partition("\n")[0]
            self._notes.append(f"Scenes are told apart by their colours alone. {reason}")
            return _named(COLOURS), COLOURS

    def _indexed(self, index: FrameIndex | None, videos: _Files) -> _Indexed | None:
        if index is None or self._choice or self._checkpoint:
            return None
        return indexed if (indexed := _Indexed(index)).holds(videos) else None

    def _training_videos(self) -> _Files:
        if (training := self._data.training) is None:
            return []
        return [
            (name, training.videos.get(name)) for name in sorted(sample_videos(training.records))
        ]

    def chosen(self, index: FrameIndex | None) -> tuple[FeatureSource | None, str | None]:
        """Return the features and their name, after the probes. Without videos there are none."""
        if indexed := self._indexed(
            index, [*self._training_videos(), *self._data.audited.videos.items()]
        ):
            return indexed, f"the index of {indexed.index.matcher.name}"
        source, name = self._extractor
        self._data.notes += self._notes
        return source, name

    def seconds(self, index: FrameIndex | None) -> float:
        """Estimate from a few videos how long all will take. The probes index the audited ones."""
        training = self._training_videos()
        if self._indexed(index, training) or (source := self._extractor[0]) is None:
            return 0
        videos, times = [*training, *self._data.audited.videos.items()], []
        for row in np.random.default_rng(0).permutation(len(videos))[:_TIMED_VIDEOS]:
            start = perf_counter()
            with suppress(UserError):  # It is reported when all are read.
                source.read(*videos[row])
            times.append(perf_counter() - start)
        return fmean(times[1:] or times) * len(videos)  # The first warms the network up.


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
