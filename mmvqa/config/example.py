"""A config's inputs, for a look at a few. Unlike a run, this reads no other video."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.dataset import Compose

from mmvqa.config.pipelines import Step, with_feature_source
from mmvqa.config.prepare import component, fit_parts, read_splits
from mmvqa.config.splits import (
    build_dataset,
    changed,
    choose_split,
    datasets_of,
    innermost,
    open_split,
    read_split,
)
from mmvqa.datasets import PlantedDataset
from mmvqa.datasets.planted.render import SIZE, encode
from mmvqa.errors import UserError, explained
from mmvqa.features.extraction import ExtractedFeatures, video_source
from mmvqa.features.sources import VideoSource
from mmvqa.io.records import Record

Item = dict[str, Any]
_ANSWERS, _OPTIONS, _SHAPE = 1000, 5, (32, SIZE, SIZE, 3)
_QUESTION = "what is the man in the red shirt doing there"


def split_as_run(cfg: Config, split: str) -> dict[str, Any]:
    """Return a split's dataset: with its dataloader's pipeline, or else with the test's."""
    datasets = datasets_of(cfg)
    if split not in datasets and "test" not in datasets:
        raise UserError(f"The config has no {split}_dataloader, and no test_dataloader.")
    read_splits(cfg, [split])
    return dict(datasets[split]) if split in datasets else choose_split(datasets, split)


def steps_reading(dataset: dict[str, Any], source: VideoSource) -> list[Step]:
    """Return a dataset's pipeline, which takes its features from this source."""
    return with_feature_source(innermost(dataset).get("pipeline", ()), source=source)


def _find_widths(source: VideoSource, video: str, path: Path | None) -> list[int]:
    if isinstance(source, ExtractedFeatures) and path is not None:  # Not into the cache.
        extractor = source.extractor
        streams = extractor.encode(extractor.decode(path, extractor.streams))
        return [features.shape[1] for features in streams]
    if faults := source.find_missing({video: path}) or source.load({video: path}):
        raise UserError(f"The video {video} cannot be used: {faults[video]}. {source.advice}")
    return list(source.widths)


def _real(cfg: Config) -> tuple[Item, str]:
    training = split_as_run(cfg, "train")
    split, source = read_split(training), video_source(cfg.get("features"))
    fit_parts(cfg, split.records)
    video = split.records[0].video
    cfg.model.video_channels = _find_widths(source, video, split.videos[video])
    # The test's pipeline may sample more or fewer clips than the training's.
    datasets = datasets_of(cfg)
    steps = steps_reading(datasets.get("test") or datasets.get("val") or training, source)
    item = build_dataset(changed(training, pipeline=steps))[0]
    return item, f"The vocabularies and the question are those of {open_split(training).root}."


def _stand_in(cfg: Config, dataset: dict[str, Any]) -> tuple[Item, str]:
    head = cfg.model.head
    is_choice = head.type != "auto" and component(head).reads_options
    options = tuple(map(str, range(_OPTIONS))) if is_choice else None
    count = head.get("max_answers") or _ANSWERS
    records = [Record(str(n), "video", _QUESTION, str(n), options) for n in range(count)]
    head.pop("min_count", None)
    fit_parts(cfg, records)
    source = video_source(cfg.get("features"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        noise = np.random.default_rng(0).integers(256, size=_SHAPE, dtype=np.uint8)
        with path.open("wb") as file:
            encode(noise, file)
        cfg.model.video_channels = _find_widths(source, "video", path)
        with explained("The pipeline"):
            pipeline = Compose(steps_reading(dataset, source))
        item = pipeline({"record": records[0], "filename": str(path)})
    task = f"{_OPTIONS} options" if is_choice else f"{count:,} answers"
    return item, (
        f"There is no dataset, so the input is a stand-in, with {task} and almost no vocabulary "
        "of words. Give --data-root for the true counts."
    )


def example_for(cfg: Config, need_data: bool) -> tuple[Item, str]:
    """Fill in what ``cfg.model`` takes from the data. Return a pipeline's item, and its origin."""
    datasets = datasets_of(cfg)
    if "train" not in datasets:
        raise UserError("The config has no train_dataloader, which the model's sizes come from.")
    # Feature files and a wrapper's clips have sizes that no stand-in could know.
    need_data |= "dataset" in datasets["train"] or bool((cfg.get("features") or {}).get("files"))
    training = open_split(datasets["train"])
    if need_data or training.root.is_dir() or isinstance(training, PlantedDataset):
        return _real(cfg)
    return _stand_in(cfg, [*datasets.values()][-1])
