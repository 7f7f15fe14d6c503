"""The pretrained parts of a model that is trained, and the features that they need."""

from collections.abc import Mapping
from typing import Any

from mmengine import Config

from mmvqa.errors import UserError
from mmvqa.models.pretrained.hub import class_of, pinned_revision
from mmvqa.models.tuning.backbone import TunedBackbone

# Each part's stream of features, and its extractor.
_STREAMS = {
    "backbone": ("appearance", "mmvqa.VisionTower"),
    "matcher": ("matcher", "mmvqa.MatcherExtractor"),
}
_OF_A_TOWER = ("dtype", "frame_size")


def is_tuned(model: Mapping[str, Any]) -> bool:
    """Tell whether a model's backbone is a pretrained vision-language model."""
    return issubclass(class_of(model.get("backbone")), TunedBackbone)


def hub_parts(model: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of the parts that are Hugging Face models with an image side."""
    present = {"backbone": is_tuned(model), "matcher": bool(model.get("matcher"))}
    return {part: model[part] for part in _STREAMS if present[part]}


def add_extractors(cfg: Config) -> None:
    """Pin those parts' revisions, and have the cache hold their image sides' outputs."""
    features = cfg.get("features")
    if features and not cfg.model.get("matcher"):
        features.pop("matcher", None)
    for part, settings in hub_parts(cfg.model).items():
        if features is None or features.get("files"):
            raise UserError(
                f"model.{part} reads the videos with its own vision tower, so it needs a config "
                "with `features`, and cannot take --features."
            )
        if "processor" in settings:
            raise UserError(f"model.{part} takes no processor settings in training. Remove them.")
        is_mixed = "Amp" in str((cfg.get("optim_wrapper") or {}).get("type"))
        if is_mixed and (dtype := settings.get("dtype", "float32")) != "float32":
            raise UserError(f"model.{part} is in {dtype} already. Leave out --amp.")
        settings["revision"] = pinned_revision(settings["name"], settings.get("revision"))
        stream, extractor = _STREAMS[part]
        features[stream] = {
            "type": extractor,
            "name": settings["name"],
            "revision": settings["revision"],
            **{key: settings[key] for key in _OF_A_TOWER if key in settings and part == "backbone"},
        }
