"""The data of an audit, from what a checkpoint says it was trained on."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmvqa.audit.result import Corpus
from mmvqa.audit.scenes import SceneFeatures, scene_features
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.checkpoints.vetting import vet_part
from mmvqa.config.splits import Split, changed, choose_split, innermost, open_split, read_split
from mmvqa.config.toolboxes import full_name
from mmvqa.errors import UserError
from mmvqa.features.extraction import video_source
from mmvqa.features.sources import FeatureSource, Videos
from mmvqa.io.records import Record
from mmvqa.progress import progress
from mmvqa.registry import DATASETS

_MAX_VIDEOS = 3000

# What a model that reads pixels has its scenes found by. It needs no weights.
_COLOURS = {"num_clips": 8, "appearance": {"type": "mmvqa.ColorHistogram"}}


@dataclass(frozen=True)
class SavedData:
    """A model's splits as its training had them, but under the user's data root.

    ``root`` stands for the root of the ``audited`` split. A split with another keeps its own.
    """

    model: LoadedModel
    root: Path
    audited: str | None
    ann_options: Mapping[str, Any] | None = None

    def dataset(self, split: str | None, ann: Path | None = None) -> dict[str, Any]:
        datasets = {**self.model.config.get("splits", {}), "test": self.model.config["dataset"]}
        root = innermost(datasets.get(self.audited, datasets["test"])).get("data_root")
        for name, dataset in datasets.items():
            if innermost(dataset).get("data_root") == root:
                datasets[name] = changed(dataset, data_root=str(self.root))
        options = self.ann_options if split == self.audited else None
        chosen = changed(choose_split(datasets, split, ann, options), pipeline=[])
        vet_part(chosen, DATASETS, f"splits.{split}", self.model.name)
        folder = None if self.model.feature_files else innermost(chosen).get("video_dir") or "."
        return changed(chosen, video_dir=folder)

    def exists(self) -> bool:
        return open_split(self.dataset(self.audited)).annotation_path().is_file()

    def read(self, split: str | None, ann: Path | None = None) -> Split:
        """Read a split. Videos are looked for even if they would only illustrate the report."""
        dataset = self.dataset(split, ann)
        with suppress(UserError):
            if self.model.feature_files:
                return read_split(changed(dataset, video_dir="."))
        return read_split(dataset)


def scene_source(model: LoadedModel) -> Any:
    """Return a source of the model's first stream of features alone."""
    features: dict[str, Any] = model.config["features"] or _COLOURS
    if full_name(features.get("appearance") or {}) == "mmvqa.VisionTower":  # Far too wide.
        features = _COLOURS
    first = {"motion": None} if features.get("appearance") else {}
    return video_source({**features, **first, "streams": [0]})


def read_scenes(source: FeatureSource, videos: Videos) -> dict[str, SceneFeatures]:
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


def _sample_videos(records: Sequence[Record]) -> set[str]:
    """Return a fixed random sample of the videos, since clustering takes memory for every pair."""
    videos = list(dict.fromkeys(record.video for record in records))
    return {videos[i] for i in np.random.default_rng(0).permutation(len(videos))[:_MAX_VIDEOS]}


def scene_corpus(
    source: FeatureSource, training: Split | None, audited: Corpus, notes: list[str]
) -> Corpus:
    """Return the videos to find scenes among: training ones, if most of them can be read."""
    if training is not None:
        kept = _sample_videos(training.records)
        found = read_scenes(source, {v: path for v, path in training.videos.items() if v in kept})
        enough = 2 * len(found) >= len(kept)
        if len(found) < len(kept):
            notes.append(
                f"{len(kept) - len(found):,} of {len(kept):,} training videos could not be read, "
                f"so scenes were found among the {'others' if enough else 'audited videos'}."
            )
        if enough:
            return Corpus([record for record in training.records if record.video in kept], found)
    kept = _sample_videos(audited.records)
    return Corpus(audited.records, {v: own for v, own in audited.features.items() if v in kept})
