"""The commits of the Hugging Face models that a trained model is made of."""

from collections.abc import Mapping
from typing import Any

from mmvqa.config.patches import VITS
from mmvqa.config.toolboxes import full_name
from mmvqa.config.tuning import hub_parts
from mmvqa.features.streams import STREAMS
from mmvqa.models.encoders.pretrained import is_weights_file
from mmvqa.models.pretrained.hub import pinned_revision

# The setting in which each backbone may name a hub model to start from.
_STARTS = dict.fromkeys(VITS, "pretrained") | {"mmvqa.VIOLET": "pretrained_bert"}
_ENCODERS = ("mmvqa.HFImageExtractor", "mmvqa.HFTextEncoder", "mmvqa.HFEmbeddings")


def encoders_of(config: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    """Return the settings of the text encoder and the extractors that come from the hub."""
    features, found = config.get("features") or {}, {}
    places = [("model", "text_encoder")]
    places += [] if features.get("files") else [("features", stream) for stream in STREAMS]
    for section, part in places:
        settings = (config.get(section) or {}).get(part) or {}
        if full_name(settings) in _ENCODERS and "name" in settings:
            found[section, part] = settings
    return found


def pin_revisions(config: Mapping[str, Any]) -> None:
    named = [(settings, settings["name"]) for settings in encoders_of(config).values()]
    backbone = config["model"].get("backbone") or {}
    start = backbone.get(_STARTS.get(full_name(backbone)))
    if start and not is_weights_file(start):
        named.append((backbone, start))
    for settings, name in named:
        if revision := pinned_revision(name, settings.get("revision")):
            settings["revision"] = revision


def take_revisions(config: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    """Use the commits that a run used, not the latest ones."""
    parts = {("model", part): settings for part, settings in hub_parts(config["model"]).items()}
    for (section, part), settings in (parts | encoders_of(config)).items():
        trained = (saved.get(section) or {}).get(part) or {}
        if trained.get("name") == settings["name"] and not settings.get("revision"):
            settings["revision"] = trained.get("revision")
