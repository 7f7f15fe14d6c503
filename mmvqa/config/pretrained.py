"""The config of a model that needs no training."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from mmengine import Config

from mmvqa.config.loading import load_config
from mmvqa.config.splits import dataset_configs
from mmvqa.config.toolboxes import full_name
from mmvqa.devices import best_dtype
from mmvqa.errors import UserError
from mmvqa.models.pretrained import ZeroShot
from mmvqa.models.pretrained.hub import DTYPES, hub_config, pinned_revision
from mmvqa.registry import MODELS, building

FOR_PRETRAINED = "--no-evidence, --evidence-model and --dtype are for pretrained models only."
_PARTS = ("reader", "evidence")


def is_zero_shot(cfg: Config) -> bool:
    if not (name := (cfg.get("model") or {}).get("type")):
        raise UserError(f"The config {cfg.filename or ''} has no model.type.")
    with building():
        kind = MODELS.get(name) if isinstance(name, str) else name
    return isinstance(kind, type) and issubclass(kind, ZeroShot)


def _named(source: str) -> dict[str, str | None]:
    """Read a folder, a hub name, or one with ``@revision``."""
    name, _, revision = (source, "", "") if Path(source).is_dir() else source.partition("@")
    return {"name": name, "revision": revision or None}


def config_for(source: str) -> Config:
    """Return the config that asks a Hugging Face model, by its family."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    cfg, named = load_config("zeroshot_smolvlm_custom"), _named(source)
    cfg.model.reader.update(named)
    _pin(cfg.model)
    own = hub_config(cfg.model.reader.name, cfg.model.reader.revision)
    if "BlipForQuestionAnswering" in (own.architectures or ()):
        cfg.model.reader.type = "mmvqa.BLIPVQA"
    elif (
        own.model_type == "blip" or own.model_type not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    ):
        raise UserError(
            f"{source} is a {(own.architectures or [own.model_type])[0]}, which mmvqa cannot ask. "
            "It takes BLIP-VQA, such as Salesforce/blip-vqa-base, and chat models that read "
            "images, such as HuggingFaceTB/SmolVLM2-256M-Video-Instruct."
        )
    return cfg


def _pin(model: Mapping[str, Any], parts: tuple[str, ...] = _PARTS[:1]) -> None:
    for part in filter(model.get, parts):
        try:
            model[part]["revision"] = pinned_revision(
                model[part]["name"], model[part].get("revision")
            )
        except UserError as error:
            if not (model.get("evidence") and model.get("reader")):
                raise
            raise UserError(
                f"{error}\nThe evidence comes from {model['evidence']['name']}, unless you give "
                "--evidence-model with its folder, or --no-evidence."
            ) from error


def set_options(cfg: Config, evidence: bool | str = True, dtype: str | None = None) -> None:
    """Turn the evidence off, name its model, or set the precision."""
    if (evidence is not True or dtype) and not is_zero_shot(cfg):
        raise UserError(FOR_PRETRAINED)
    if evidence is False:
        cfg.model.evidence = None
    elif evidence is not True:
        cfg.model.evidence = {"type": "mmvqa.ImageTextMatcher", **_named(str(evidence))}
    if dtype is not None:
        cfg.model.dtype = dtype


def complete(cfg: Config, device: torch.device) -> None:
    """Fill in the revisions, the precision, and what the pipelines search with."""
    model = cfg.model
    if not cfg.get("test_dataloader"):
        raise UserError(
            "The config has no test_dataloader, whose pipeline says how to read a video."
        )
    model.dtype = model.get("dtype") or best_dtype(device)
    if model.dtype not in DTYPES:
        raise UserError(f"The dtype must be {' or '.join(DTYPES)}, not {model.dtype!r}.")
    _pin(model, _PARTS)
    frames, matcher = model.get("num_frames", 4), model.get("evidence")
    for _, dataset in dataset_configs(cfg):
        for step in dataset.pipeline:
            if full_name(step) == "mmvqa.SearchFrames":
                step["matcher"] = matcher and {"dtype": model.dtype, **matcher}
                step["num_frames"] = max(step["num_frames"], frames) if matcher else frames


def hub_models(model: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the name and the revision of each pretrained part of a completed model."""
    return {p: {k: model[p].get(k) for k in ("name", "revision")} for p in _PARTS if model.get(p)}
