"""Defaults that have changed. An earlier checkpoint keeps the ones that it was trained with."""

from collections.abc import Iterator, Mapping
from typing import Any

from mmengine import Config

from mmvqa.config.patches import keep_frames_whole
from mmvqa.config.splits import dataset_configs, innermost
from mmvqa.config.toolboxes import full_name

CURRENT = 2
"""A saved config's ``conventions``. One that has none follows the first."""

_SAMPLERS = ("mmvqa.SampleClips", "mmvqa.SampleFrames")
_FIRST = {"equal_in": "frames", "first_token": True}


def _places(features: Any, datasets: list[Any]) -> Iterator[tuple[Any, str]]:
    """Yield each part of a config that has such a default, and the setting's name."""
    if features:
        yield features, "equal_in"
        parts = (part for part in features.values() if isinstance(part, Mapping))
        yield from ((p, "first_token") for p in parts if full_name(p) == "mmvqa.HFImageExtractor")
    steps = (step for dataset in datasets for step in innermost(dataset).get("pipeline", ()))
    yield from ((step, "equal_in") for step in steps if full_name(step) in _SAMPLERS)


def _saved_places(saved: Mapping[str, Any]) -> Iterator[tuple[Any, str]]:
    return _places(saved.get("features"), [saved.get("dataset") or {}])


def spell_out(saved: dict[str, Any]) -> dict[str, Any]:
    """Give a saved config the settings that were its defaults."""
    if "conventions" not in saved:
        for part, name in _saved_places(saved):
            part.setdefault(name, _FIRST[name])
    return saved


def take_conventions(cfg: Config, saved: Mapping[str, Any]) -> None:
    """Give a config those of a checkpoint's settings that it leaves to their defaults."""
    parts = _saved_places(saved)
    conventions = {name: part[name] for part, name in parts if name in part}
    for part, name in _places(cfg.get("features"), [d for _, d in dataset_configs(cfg)]):
        if name in conventions:
            part.setdefault(name, conventions[name])
    if saved.get("training_patch_size") is None:  # Its memory bank holds whole frames.
        keep_frames_whole(cfg)
