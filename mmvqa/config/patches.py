"""Whether a pipeline or its backbone cuts the frames into patches. The answers are the same."""

from collections.abc import Mapping
from typing import Any

from mmengine import Config

from mmvqa.config.splits import dataset_configs, innermost
from mmvqa.config.toolboxes import full_name
from mmvqa.models.backbones.vit import PATCH_SIZE

VITS = ("mmvqa.ViT", "mmvqa.AllInOne")


def is_patchify(step: object) -> bool:
    return isinstance(step, Mapping) and full_name(step) == "mmvqa.Patchify"


def patch_size_of(dataset: Mapping[str, Any]) -> int | None:
    """Return the size of the patches that a prepared dataset gives, if it gives any."""
    steps = filter(is_patchify, innermost(dataset).get("pipeline") or ())
    return next((step.get("patch_size") for step in steps), None)


def fill_patch_size(cfg: Config) -> None:
    """Give the backbone's size to a ``Patchify`` that has none, and is last before the packing.

    So a config can inherit a pipeline, and change the size, the backbone or the last steps.
    """
    backbone = cfg.model.get("backbone") or {}
    for _, dataset in dataset_configs(cfg) if full_name(backbone) in VITS else ():
        for step in filter(is_patchify, (dataset.get("pipeline") or ())[-2:-1]):
            step.setdefault("patch_size", backbone.get("patch_size", PATCH_SIZE))


def keep_frames_whole(cfg: Config) -> None:
    for _, dataset in dataset_configs(cfg):
        for step in filter(is_patchify, dataset.get("pipeline") or ()):
            step["patch_size"] = None
