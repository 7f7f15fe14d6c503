"""A config's inputs, for a look at a few of them. Unlike a run, it reads no other video."""

from typing import Any

from mmengine import Config

from mmvqa.config.pipelines import Step, with_feature_source
from mmvqa.config.prepare import read_splits
from mmvqa.config.splits import choose_split, datasets_of, innermost
from mmvqa.errors import UserError
from mmvqa.features.sources import VideoSource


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
