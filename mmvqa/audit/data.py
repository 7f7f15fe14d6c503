"""The data of an audit, from what a checkpoint says it was trained on."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config, ConfigDict

from mmvqa.audit.scenes import SceneFeatures, scene_features
from mmvqa.config.splits import innermost
from mmvqa.datasets import VideoQADataset
from mmvqa.datasets.transforms import LoadFeatures
from mmvqa.errors import UserError
from mmvqa.features.extraction import ExtractedFeatures
from mmvqa.io.feature_files import FeatureFiles
from mmvqa.io.records import Record
from mmvqa.progress import progress
from mmvqa.registry import DATASETS

_MAX_VIDEOS = 3000

# What a model that reads pixels has its scenes found by. It needs no weights.
_COLOURS = {"num_clips": 8, "appearance": {"type": "mmvqa.ColorHistogram"}}


@dataclass(frozen=True)
class Split:
    """Questions, and the file of each of their videos that has one."""

    records: list[Record]
    files: dict[str, Path]


def audit_config(saved: Mapping[str, Any], data_root: Path, features: Sequence[Path]) -> Config:
    """Return a checkpoint's config as one for testing, with the user's data in place of its own."""
    parts = {"model": saved["model"], "test_dataloader": {"dataset": saved["dataset"]}}
    cfg = Config(copy.deepcopy(parts | {"features": saved["features"]}), format_python_code=False)
    innermost(cfg.test_dataloader.dataset).data_root = str(data_root)
    if features:
        cfg.features.files = [str(file) for file in features]
    return cfg


def choose_split(cfg: Config, split: str | None, ann: Path | None = None) -> Config:
    """Return a copy that reads another split, or an annotation file, as ``mmvqa test`` does."""
    cfg = copy.deepcopy(cfg)
    dataset = innermost(cfg.test_dataloader.dataset)
    if split is not None and split != dataset.get("split"):
        dataset.update(split=split, ann_file=None, indices=None)
    if ann is not None:
        dataset.update(ann_file=str(ann.absolute()), indices=None)
    return cfg


def build_dataset(settings: Mapping[str, Any]) -> Any:
    try:
        return DATASETS.build(settings)
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"The checkpoint's dataset cannot be built ({error!r}). The file is damaged, or comes "
            "from a newer mmvqa."
        ) from error


def _bare(cfg: Config, **settings: Any) -> VideoQADataset:
    own = innermost(cfg.test_dataloader.dataset)
    fixed = {"pipeline": [], "lazy_init": True, "serialize_data": False}
    return build_dataset({**own, **fixed, **settings})


def read_split(cfg: Config) -> Split:
    """Read the config's questions. Videos are looked for even if the model reads only features."""
    own = innermost(cfg.test_dataloader.dataset)
    try:
        dataset = _bare(cfg, video_dir=own.get("video_dir") or ".")
        dataset.full_init()
    except UserError:
        if not (cfg.get("features") or {}).get("files"):
            raise
        # The fault may lie with the videos, which would only have illustrated the report.
        dataset = _bare(cfg, video_dir=None)
        dataset.full_init()
    items = dataset.data_list
    files = {item["record"].video: Path(item["filename"]) for item in items if item["filename"]}
    return Split([item["record"] for item in items], files)


def default_split(cfg: Config) -> str:
    """Return the checkpoint's test split or, if the data root has only that, the validation one."""
    own = innermost(cfg.test_dataloader.dataset).get("split", "train")
    exists = _bare(cfg).annotation_path().is_file()
    if not exists and _bare(choose_split(cfg, "val")).annotation_path().is_file():
        return "val"
    return own


def read_scene_features(cfg: Config, split: Split) -> dict[str, SceneFeatures]:
    """Return the look of each video that can be read, by the model's appearance features."""
    features = cfg.get("features") or ConfigDict(_COLOURS)
    records = {record.video: record for record in split.records}
    if features.get("files"):
        files = FeatureFiles(
            [features.files] if isinstance(features.files, str) else features.files
        )

        def read(video: str) -> np.ndarray:
            return files.read(video)[0]
    else:
        first = {"motion": None} if features.get("appearance") else {}
        source = ExtractedFeatures(ConfigDict({**features, **first}))
        source.load({video: split.files[video] for video in records if video in split.files})
        load = LoadFeatures(cache_keys=[stream.key for stream in source.streams])

        def read(video: str) -> np.ndarray:
            return load({"record": records[video], "filename": split.files.get(video)})["clips"]

    looks = {}
    with progress("Reading scenes", len(records), transient=True) as show:
        for done, video in enumerate(records, 1):
            show(done)
            try:
                looks[video] = scene_features(read(video))
            except UserError:  # The caller counts these. They only inform the search for scenes.
                continue
    return looks


def sample_videos(records: Sequence[Record]) -> set[str]:
    """Return a fixed random sample of the videos, since clustering takes memory for every pair."""
    videos = list(dict.fromkeys(record.video for record in records))
    return {videos[i] for i in np.random.default_rng(0).permutation(len(videos))[:_MAX_VIDEOS]}
