"""The config of a model that needs no training."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from mmengine import Config

from mmvqa.config.adapters import is_adapter_folder, read_adapter_folder
from mmvqa.config.model_options import ModelOptions, set_options
from mmvqa.config.splits import dataset_configs
from mmvqa.config.toolboxes import full_name
from mmvqa.devices import AUTO, check_dtype
from mmvqa.errors import UserError
from mmvqa.models.pretrained import ChatVLM, Reader, ZeroShot
from mmvqa.models.pretrained.adapters import trained_here
from mmvqa.models.pretrained.chat_inputs import AsVideo
from mmvqa.models.pretrained.function import Function
from mmvqa.models.pretrained.hub import (
    DTYPES,
    class_of,
    hub_config,
    hub_name,
    is_hub_model,
    pinned_revision,
    usual_dtype,
)
from mmvqa.registry import MODELS

BY_NAME = "zeroshot_smolvlm_custom"
"""The config of a model that comes with none, and takes the place of this one's reader."""

_PARTS = ("reader", "evidence")
_FEW_FRAMES = 4
_PIXELS_PER_FRAME, _MOST_IN_HD = 1280 * 720, 200


def is_zero_shot(cfg: Config) -> bool:
    if not (cfg.get("model") or {}).get("type"):
        raise UserError(f"The config {cfg.filename or ''} has no model.type.")
    return issubclass(class_of(cfg.model), ZeroShot)


def is_reader(name: str) -> bool:
    """Say whether a name is that of a registered reader."""
    kind = MODELS.module_dict.get(name.removeprefix("mmvqa."))
    return isinstance(kind, type) and issubclass(kind, Reader)


def _steps(cfg: Config) -> list[dict[str, Any]]:
    return [step for _, dataset in dataset_configs(cfg) for step in dataset.get("pipeline") or ()]


def _use_hub_model(model: dict[str, Any], parts: Mapping[str, Any]) -> str:
    """Put in a Hugging Face model's settings, choose its reader by its family, and return that."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    model["reader"] = {"type": "mmvqa.ChatVLM", **parts["reader"]}
    _pin(model)
    found = hub_config(name := model["reader"]["name"], model["reader"]["revision"])
    family = found.model_type
    if "BlipForQuestionAnswering" in (found.architectures or ()):
        model["reader"]["type"] = "mmvqa.BLIPVQA"
    elif family == "blip" or family not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise UserError(
            f"{name} is a {(found.architectures or [family])[0]}, which mmvqa cannot ask. "
            "It takes BLIP-VQA, such as Salesforce/blip-vqa-base, and chat models that read "
            "images, such as HuggingFaceTB/SmolVLM2-256M-Video-Instruct."
        )
    return family


def _usual_form(family: str, options: ModelOptions) -> str:
    """SmolVLM2 is fine-tuned on a few images, and answers as well from them as from a video."""
    are_few = not options.fps and (options.frames or 0) <= _FEW_FRAMES
    is_images = family not in AsVideo.FAMILIES or (family == "smolvlm" and are_few)
    return "images" if is_images else "video"


def _hub_parts(source: str | dict[str, Any]) -> dict[str, Any]:
    if isinstance(source, dict):
        return source
    return (
        read_adapter_folder(source) if is_adapter_folder(source) else {"reader": hub_name(source)}
    )


def configure(
    cfg: Config, options: ModelOptions, source: str | Function | dict[str, Any] | None = None
) -> set[str]:
    """Set the options, and return those that suit the config's model.

    A ``source`` takes the place of the config's reader. It is a function, a name on the options'
    server, a registered reader, a Hugging Face name or folder, or a fine-tuned model's ``reader``
    and ``num_frames``. That is asked as in its training, unless the options say otherwise.
    """
    frames, plain = options.frames or options.default_frames, None
    if callable(source):
        plain = {"type": "mmvqa.FunctionReader", "function": source}
        plain |= {} if options.fps else {"num_frames": frames}
    elif source and options.endpoint:
        server = asdict(options.endpoint)
        plain = {"type": "mmvqa.ServerReader", "model": source, "endpoint": server}
    elif isinstance(source, str) and is_reader(source):
        cfg.model.reader = {"type": source}
    elif source:
        family = _use_hub_model(cfg.model, parts := _hub_parts(source))
        if trained := trained_here(parts["reader"]):
            count = None if options.fps else parts["num_frames"]
            # A folder's weights can change, and are checked in the training's precision.
            dtype = trained["dtype"] if Path(cfg.model.reader.name).is_dir() else None
            options = replace(options, frames=options.frames or count, dtype=options.dtype or dtype)
        elif cfg.model.reader.type == "mmvqa.ChatVLM":
            choice = options.choice or options.default_choice
            form = options.frames_as or _usual_form(family, options)
            options = replace(options, choice=choice, frames_as=form)
    if plain:  # It gets evenly spaced frames, large enough for any model.
        cfg.model.reader, cfg.model.evidence, cfg.model.num_frames = plain, None, frames
        for step in _steps(cfg):
            if full_name(step) == "mmvqa.DecodeFrames":
                step["max_pixels"] = min(frames, _MOST_IN_HD) * _PIXELS_PER_FRAME
    return set_options(cfg, _steps(cfg), options, plain is not None)


def _pin(model: Mapping[str, Any], parts: tuple[str, ...] = _PARTS[:1]) -> None:
    for part in (part for part in parts if is_hub_model(model.get(part))):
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


def complete(cfg: Config, device: torch.device, exact: bool = False) -> None:
    """Fill in the revisions, the precision, and what the pipelines search with.

    With ``exact``, the precision is int8 only if the user has chosen that.
    """
    model = cfg.model
    if not cfg.get("test_dataloader"):
        raise UserError(
            "The config has no test_dataloader, whose pipeline says how to read a video."
        )
    if model.get("dtype") not in (None, *DTYPES):
        raise UserError(f"The dtype must be one of {', '.join(DTYPES)}, not {model.dtype!r}.")
    check_dtype(model.get("dtype"), device)
    _pin(model, _PARTS)
    parts = [] if exact else [model[part] for part in hub_models(model)]
    model.dtype = model.get("dtype") or usual_dtype(device, parts)
    if cfg.get("device") == AUTO and is_hub_model(model.get("reader")):
        # BLIP is small, and mmvqa runs its layers itself.
        model.reader.spread = issubclass(class_of(model.reader), ChatVLM)
    frames, matcher = model.get("num_frames", 4), model.get("evidence")
    for step in _steps(cfg):
        if full_name(step) == "mmvqa.SearchFrames":
            step["matcher"] = matcher and {"dtype": model.dtype, **matcher}
            step["num_frames"] = max(step["num_frames"], frames) if matcher else frames


def hub_models(model: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the name and the revision of each Hugging Face part of a completed model."""
    parts = (part for part in _PARTS if is_hub_model(model.get(part)))
    return {part: {key: model[part].get(key) for key in ("name", "revision")} for part in parts}
