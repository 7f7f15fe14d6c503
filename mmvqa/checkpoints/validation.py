"""Checking that a checkpoint's config names nothing but registered components.

mmengine's registries import whatever dotted name they are asked for, and a few components take
arguments that load code. So nothing here calls ``Registry.get``, and nothing is built before the
whole config has passed.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from mmengine.registry import MODELS as SHARED_LAYERS
from mmengine.registry import Registry
from torch import nn

from mmvqa.config.toolboxes import PLAIN_STEPS, full_name
from mmvqa.errors import UserError, require_toolbox
from mmvqa.features.streams import STREAMS
from mmvqa.messages import quoted
from mmvqa.models.encoders import (
    FeatureExtractor,
    HFTextEncoder,
    MMActionExtractor,
    MMPretrainExtractor,
)
from mmvqa.models.methods import ERM
from mmvqa.models.pretrained import ServerReader
from mmvqa.models.pretrained.hub import HubModel
from mmvqa.registry import DATASETS, MODELS, TRANSFORMS

_TOOLBOXES = ("mmaction", "mmpretrain")
# These name a file of starting weights, which a toolbox may unpickle without any check. An
# extractor's own `checkpoint` replaces every weight, so dropping them changes no feature.
_STARTING_WEIGHTS = ("pretrained", "init_cfg")
# transformers reads these from a model's config, and may fetch and run what they name.
_HUB_CODE = re.compile(r"auto_map|custom_pipelines|quantization_config|.*_implementation.*")
# No weight has these sizes, so nothing else would show that one is absurd.
_SIZES, _MAX_SIZE = {"num_clips", "num_frames", "clip_len", "size", "resize", "crop"}, 10_000
_NO_CODE = (None, True, False, "eager", "sdpa")


def _dicts(value: Any, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the dicts in a value and their dotted places, but not the dicts inside those."""
    if isinstance(value, dict):
        yield place, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _dicts(item, f"{place}.{index}")


def _all_dicts(value: Any, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for outer, settings in _dicts(value, place):
        yield outer, settings
        for key, item in settings.items():
            yield from _all_dicts(item, f"{outer}.{key}")


def registered(registry: Registry, name: object) -> Any:
    """Return what this very registry holds under a name, with or without its scope, or None."""
    registry.import_from_location()
    return registry.module_dict.get(str(name).removeprefix(f"{registry.scope}."))


def _check_hash(value: object, place: str) -> None:
    """A hash names a folder of the cache, so it must not be a path."""
    if value is not None and not re.fullmatch(r"[0-9a-f]+", str(value)):
        raise UserError(f"{place} is {quoted(value)}, which is no hash.")


def _check_text_encoder(settings: dict[str, Any], kind: type, place: str) -> None:
    _check_hash(settings.get("weights_hash"), f"{place}.weights_hash")
    if kind is HFTextEncoder and settings.get("frozen", True):
        return  # Only a fine-tuned one is built from its architecture.
    for inner, config in _all_dicts(json.loads(settings["architecture"]), f"{place}.architecture"):
        for key, value in config.items():
            if _HUB_CODE.fullmatch(key) and value not in _NO_CODE:
                raise UserError(f"{inner}.{key} names code to load, which mmvqa does not run.")


def _is_in(component: Any, *packages: str) -> bool:
    is_module = isinstance(component, type) and issubclass(component, nn.Module)
    return is_module and component.__module__.startswith(packages)


def _check_toolbox_extractor(settings: dict[str, Any], scope: str, place: str) -> None:
    weights = str(settings["checkpoint"])
    if "://" in weights and not weights.startswith(("http://", "https://")):
        raise UserError(f"{place}.checkpoint is {quoted(weights)}, neither a file nor a web URL.")
    require_toolbox(scope, place)
    toolbox, backbones = import_module(f"{scope}.registry").MODELS, f"{scope}.models.backbones."
    layers = backbones, f"{scope}.models.common.", f"{scope}.models.utils.", "mmcv.cnn.", "torch."
    name = settings["backbone"]["type"]
    backbone = registered(toolbox, name)
    # TIMMBackbone hands its arguments to timm, which loads whatever they name.
    if not _is_in(backbone, backbones) or backbone.__name__ == "TIMMBackbone":
        raise UserError(f"{place}.backbone.type is {quoted(name)}, no backbone of {scope}'s own.")
    for inner, config in _all_dicts(settings["backbone"], f"{place}.backbone"):
        config.update({key: None for key in _STARTING_WEIGHTS if key in config})
        if config.get("_scope_", scope) != scope:
            raise UserError(f"{inner}._scope_ is {quoted(config['_scope_'])}, not {scope}.")
        # SlowFast looks its pathways up in a table of its own, which has this one entry.
        if "type" not in config or (config["type"] == "resnet3d" and inner.endswith("_pathway")):
            continue
        layer = registered(toolbox, config["type"]) or SHARED_LAYERS.module_dict.get(config["type"])
        if not _is_in(layer, *layers) or layer.__name__ == "TIMMBackbone":
            raise UserError(f"{inner}.type is {quoted(config['type'])}, no layer of {scope}.")


def _check_mmaction_step(settings: dict[str, Any], name: str, place: str) -> None:
    if name.removeprefix("mmaction.") not in PLAIN_STEPS:
        raise UserError(
            f"{place}.type is {quoted(name)}, and of MMAction2's transforms a checkpoint may name "
            f"only {', '.join(PLAIN_STEPS)}."
        )
    require_toolbox("mmaction", f"{place} is {name}, and")
    # JSON has made lists of the tuples that they insist on.
    settings.update({k: tuple(v) for k, v in settings.items() if isinstance(v, list)}, type=name)


def _component(settings: dict[str, Any], registry: Registry, place: str, scope: str) -> Any:
    name = settings["type"]
    found = registered(registry, name) if isinstance(name, str) else None
    if found is None or (scope != "mmvqa" and not name.startswith("mmvqa.")):
        raise UserError(
            f"{place}.type is {quoted(name)}, which is not in mmvqa's {registry.name} registry. "
            "If it is a component of your own, name its module with --imports, or import it first."
        )
    return found


def _check(value: Any, registry: Registry, place: str, outer_scope: str = "mmvqa") -> None:
    for inner, settings in _dicts(value, place):
        scope = settings.get("_scope_", outer_scope)
        if scope not in ("mmvqa", *_TOOLBOXES):
            raise UserError(f"{inner}._scope_ is {quoted(scope)}, a package that would be run.")
        if registry is TRANSFORMS and (name := full_name(settings, scope)).startswith("mmaction."):
            _check_mmaction_step(settings, name, inner)
            continue  # They build nothing from their arguments.
        # The reader's settings are never built, and one of their fields is called "type".
        done = {"ann_options"} if registry is DATASETS else set()
        component = _component(settings, registry, inner, scope) if "type" in settings else None
        if isinstance(component, type):
            if issubclass(component, HFTextEncoder):
                _check_text_encoder(settings, component, inner)
            elif issubclass(component, ServerReader):
                raise UserError(f"{inner} names a server, which would be sent your key.")
            elif issubclass(component, HubModel) and "processor" in settings:
                raise UserError(f"{inner}.processor could tell transformers what to fetch.")
            elif issubclass(component, MMActionExtractor | MMPretrainExtractor):
                _check_toolbox_extractor(settings, component.scope, inner)
                done.add("backbone")
        for key in _SIZES & settings.keys():
            if isinstance(size := settings[key], int | float) and size > _MAX_SIZE:
                raise UserError(f"{inner}.{key} is {size}, past the limit of {_MAX_SIZE:,}.")
        for key in settings.get("cache_keys") or ():
            _check_hash(key, f"{inner}.cache_keys")
        for key in settings.keys() - done:
            steps = registry is DATASETS and key == "pipeline"
            _check(settings[key], TRANSFORMS if steps else registry, f"{inner}.{key}", scope)


def _check_kind(settings: dict[str, Any], kind: type, place: str, noun: str) -> None:
    component = registered(MODELS, settings["type"])
    if not (isinstance(component, type) and issubclass(component, kind)):
        raise UserError(f"{place}.type is {quoted(settings['type'])}, which is no {noun}.")


@contextmanager
def _refusing(path: object) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{path} is refused: its {error}") from error
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged: it has no valid config ({error!r}).") from error


def validate_part(settings: Any, registry: Registry, place: str, path: object) -> None:
    """Refuse one part of a checkpoint's config, if it could run code."""
    with _refusing(path):
        _check(settings, registry, place)


def validate_config(config: dict[str, Any], path: object) -> None:
    """Refuse a config whose model or pipeline could run code, and make the rest ready to build.

    It clears the toolboxes' starting weights, and gives MMAction2's transforms their tuples back.
    """
    with _refusing(path):
        for part, registry in (("model", MODELS), ("features", MODELS), ("dataset", DATASETS)):
            _check(config[part], registry, part)
        _check_kind(config["model"], ERM, "model", "method")
        for stream in STREAMS:
            if settings := (config["features"] or {}).get(stream):
                _check_kind(settings, FeatureExtractor, f"features.{stream}", "feature extractor")
