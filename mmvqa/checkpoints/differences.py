"""Settings that change a checkpoint's answers, though its weights would still fit."""

import json
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from mmengine import Config

from mmvqa.checkpoints.format import describe
from mmvqa.config.checks import flatten
from mmvqa.config.patches import is_patchify, patch_size_of
from mmvqa.config.pipelines import with_feature_source
from mmvqa.config.splits import datasets_of, innermost
from mmvqa.errors import UserError
from mmvqa.messages import listing, printable

_PIPELINE = "test_dataloader.dataset.pipeline"
# These matter in training only, or come from the data, or name weights whose hash is compared.
_HARMLESS = re.compile(
    r"loss|drop|noise|training_margin|pretrained|init_cfg|with_cp|bank_size|expert|partners"
    r"|min_count|\.(max_answers|merge_answers|video_channels|weights_hashes|files|decoder|name|revision"
    r"|checkpoint|_scope_)$"
)
# A method's own settings may be meant for testing, so they only get a warning.
_REFUSED = re.compile(rf"features|{_PIPELINE}|model\.(backbone|data_preprocessor|text_encoder)")


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    steps = with_feature_source(innermost(config["dataset"]).get("pipeline", ()))
    steps = [step for step in steps if not is_patchify(step)]  # It changes no answer.
    parts = {"features": config["features"], _PIPELINE: steps, "model": config["model"]}
    return {
        key: value.removeprefix("mmvqa.") if isinstance(value, str) else value
        for key, value in flatten(parts)
        if value is not None and not _HARMLESS.search(key)
    }


def _differences(cfg: Config, saved: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
    """Return a line for each setting that differs, and the config's own settings."""
    current = json.loads(describe(cfg)["config"])
    before, now = _settings(saved), _settings(current)
    keys = [key for key in before | now if before.get(key) != now.get(key)]
    if any((config["features"] or {}).get("files") for config in (saved, current)):
        keys = [key for key in keys if not re.match(r"features\.(?!streams)", key)]
    if innermost(saved["dataset"]).get("split") == "train":  # The run had no test pipeline.
        keys = [key for key in keys if not key.startswith(_PIPELINE)]
    return _lines(keys, before, now), now


def _lines(
    keys: Iterable[str], before: Mapping[str, Any], now: Mapping[str, Any]
) -> dict[str, str]:
    return {
        key: printable(
            f"{key}: {before.get(key, 'unset')} in training, {now.get(key, 'unset')} now", 300
        )
        for key in keys
    }


def other_training(cfg: Config, saved: Mapping[str, Any], part: str) -> dict[str, str]:
    """Return a line for each other setting of ``param_scheduler`` or ``training_pipeline``."""
    if part not in saved:  # An earlier release did not record it.
        return {}

    def settings(config: Mapping[str, Any]) -> dict[str, Any]:
        steps = [config[part]] if "type" in config[part] else config[part]
        steps = with_feature_source(steps) if part == "training_pipeline" else steps
        return {
            key: value.removeprefix("mmvqa.") if isinstance(value, str) else value
            for key, value in flatten(steps, part)
        }

    before, now = settings(saved), settings(json.loads(describe(cfg)["config"]))
    return _lines((key for key in before | now if before.get(key) != now.get(key)), before, now)


def other_inputs(cfg: Config, saved: Mapping[str, Any]) -> list[str]:
    """Return a line for each setting by which a model would read its videos otherwise."""
    lines, _ = _differences(cfg, saved)
    other = [line for key, line in lines.items() if key.startswith(("features", _PIPELINE))]
    before, now = saved.get("training_patch_size"), patch_size_of(datasets_of(cfg).get("train", {}))
    if before not in (None, now):  # A memory bank holds clips of one shape.
        other.append(f"Patchify's patch_size: {before} in training, {now} now")
    return other


def check_same_settings(cfg: Config, saved: Mapping[str, Any], path: str) -> None:
    """Refuse what differs from the training by oversight, and warn of what differs on purpose."""
    lines, now = _differences(cfg, saved)
    file, options = vars(cfg).get("as_written") or (cfg.to_dict(), ())
    whole = "model" in file and datasets_of(Config(file))
    written = _settings(json.loads(describe(Config(file))["config"])) if whole else {}
    overlooked = [
        lines[key]
        for key in filter(_REFUSED.match, lines)
        if written.get(key) == now.get(key)
        and not any(f"{key}.".startswith(f"{option}.") for option in options)
    ]
    if overlooked and not cfg.get("allow_other_settings"):
        raise UserError(
            f"{path} was trained with other settings than the config's:\n{listing(overlooked, 8)}\n"
            "Use the config in its work dir, or repeat the training's --cfg-options. If you mean "
            "them to differ, add --cfg-options allow_other_settings=True."
        )
    if lines:
        shown = "; ".join(list(lines.values())[:8])
        warnings.warn(f"{path} was trained with other settings. {shown}.", stacklevel=2)
