"""Preparing a config for a checkpoint that it is to test."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config

from mmvqa.checkpoints.conventions import take_conventions
from mmvqa.checkpoints.differences import check_same_settings
from mmvqa.checkpoints.format import Checkpoint, saved_config
from mmvqa.checkpoints.validation import validate_part
from mmvqa.config.prepare import DERIVED_PARTS, component, prepare
from mmvqa.config.revisions import take_revisions
from mmvqa.config.toolboxes import full_name
from mmvqa.config.tuning import add_extractors
from mmvqa.errors import UserError
from mmvqa.io.records import canonical_answer
from mmvqa.models.encoders import HFTextEncoder
from mmvqa.registry import MODELS, building

_SELECTOR_PARTS = (
    "grounding",
    "matching_loss",
    "size_loss",
    "complement_loss",
    "intervention_loss",
    "data_preprocessor",
)


def _take_vocabularies(cfg: Config, saved: Mapping[str, Any], path: str) -> None:
    if cfg.model.head.type == "auto":
        validate_part(saved["head"], MODELS, "model.head", path)
        cfg.model.head.type = saved["head"]["type"]
    for part in filter(cfg.model.get, DERIVED_PARTS):
        settings, trained = cfg.model[part], saved.get(part) or saved["backbone"]
        derived = component(settings).derived
        if not set(derived) <= set(trained):
            raise UserError(
                f"{path} was trained with a {trained['type']}, and the config has a "
                f"{settings.type}. Use the config that it was trained with."
            )
        settings.update({key: trained[key] for key in derived})
        if issubclass(component(settings), HFTextEncoder):
            validate_part(settings, MODELS, f"model.{part}", path)


def take_selector(cfg: Config, checkpoint: Mapping[str, Any]) -> bool:
    """Go on as a ``SparseGroundingHead``'s run was set, if the config has a ``MatchingHead``.

    So a released checkpoint fits the shipped config of its name. Return whether it was changed.
    """
    saved = saved_config(checkpoint)["model"]
    kinds = [full_name(model.get("grounding") or {}) for model in (saved, cfg.model)]
    if kinds != ["mmvqa.SparseGroundingHead", "mmvqa.MatchingHead"]:
        return False
    parts = {part: saved.get(part) for part in _SELECTOR_PARTS}
    validate_part(parts, MODELS, "model", checkpoint)
    for part, settings in parts.items():
        cfg.model[part] = settings
    paramwise = (cfg.get("optim_wrapper") or {}).get("paramwise_cfg") or {}
    paramwise.get("custom_keys", {}).pop("grounding.keys", None)  # Both heads have that name.
    return True


def take_unmerged_answers(cfg: Config, checkpoint: Mapping[str, Any]) -> bool:
    """Resume with a class for each spelling, if the run began so. Return whether it did."""
    head, saved = cfg.model.get("head") or {}, saved_config(checkpoint)["model"].get("head") or {}
    if not head.get("merge_answers") or saved.get("merge_answers") or "answers" not in saved:
        return False
    if {*map(canonical_answer, saved["answers"])} != {*map(canonical_answer, head["answers"])}:
        return False
    head.update(answers=saved["answers"], merge_answers=False)
    return True


def check_same_features(cfg: Config, saved: Mapping[str, Any], path: str) -> None:
    before, now = saved["model"].get("video_channels"), cfg.model.get("video_channels")
    advice = "Use the features that it was trained on."
    if before != now:
        raise UserError(f"{path} needs feature streams of widths {before}, not {now}. {advice}")
    if saved["features"] and cfg.get("features"):
        before, now = saved["features"].get("weights_hashes"), cfg.features.weights_hashes
        if before and now and before != now:
            raise UserError(f"{path} was trained with other extractor weights. {advice}")
        if now and not before:
            files = saved["features"]["files"]
            raise UserError(
                f"{path} was trained on precomputed features ({', '.join(files)}), "
                "not on extracted ones. Give them with --features."
            )


def prepare_for(checkpoint: Checkpoint, cfg: Config, splits: Sequence[str] | None) -> Config:
    """Prepare a config with the checkpoint's vocabularies, if the two belong together."""
    cfg, saved = copy.deepcopy(cfg), saved_config(checkpoint)
    with building():
        _take_vocabularies(cfg, saved["model"], checkpoint.path)
        take_selector(cfg, checkpoint)
    take_revisions(cfg, saved)
    take_conventions(cfg, saved)
    add_extractors(cfg)
    check_same_settings(cfg, saved, checkpoint.path)
    cfg = prepare(cfg, splits, fit=False)
    check_same_features(cfg, saved, checkpoint.path)
    return cfg
