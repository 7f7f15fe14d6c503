"""Settings that a resumed run cannot change, since the checkpoint's would win in silence."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import Config
from torch import nn

from mmvqa.checkpoints.differences import other_inputs, other_training
from mmvqa.checkpoints.format import saved_config
from mmvqa.checkpoints.matching import check_same_features
from mmvqa.errors import UserError
from mmvqa.messages import listing
from mmvqa.models.derived import DerivedModule

START_ANEW = "Start a new run from its weights with --load-from."
# These say how a step is computed, and not what it comes to.
_NO_SETTINGS = {"params", "param_names", "fused", "foreach", "capturable", "differentiable"}


def _starting(group: Mapping[str, Any]) -> dict[str, Any]:
    """Return a parameter group's settings as they were before any schedule."""
    names = {key for key in group if not key.startswith("initial_")} - _NO_SETTINGS
    settings = {name: group.get(f"initial_{name}", group[name]) for name in names}
    if "initial_momentum" in group and "betas" in settings:
        settings["betas"] = group["initial_momentum"], settings["betas"][1]
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in settings.items()
    }


def _other_optimizer(before: Sequence[Any], now: Sequence[Any]) -> list[str]:
    pairs = [(_starting(old), _starting(new)) for old, new in zip(before, now, strict=False)]
    if len(before) != len(now) or any(old.keys() != new.keys() for old, new in pairs):
        return ["optim_wrapper: another optimizer, or other groups of parameters"]
    return [
        f"the optimizer's {name}: {old[name]} in training, {new[name]} now"
        for old, new in pairs
        for name in sorted(old)
        if old[name] != new[name]
    ]


def check_vocabularies(
    checkpoint: Mapping[str, Any], name: str, cfg: Config, model: nn.Module
) -> None:
    saved = saved_config(checkpoint)["model"]
    for child, part in model.named_children():
        for key in part.derived if isinstance(part, DerivedModule) else ():
            if saved.get(child, {}).get(key) != cfg.model.get(child, {}).get(key):
                raise UserError(f"{name} was trained with other {child}.{key}. {START_ANEW}")


def check_settings(checkpoint: Mapping[str, Any], name: str, cfg: Config, optimizer: Any) -> None:
    """``optimizer`` is the wrapper that the config made, before it takes the checkpoint's state."""
    check_same_features(cfg, saved := saved_config(checkpoint), name)
    lines = [] if cfg.get("allow_other_settings") else other_inputs(cfg, saved)
    states = checkpoint["optimizer"], optimizer.state_dict()
    lines += _other_optimizer(*(state.get("param_groups", ()) for state in states))
    schedule = other_training(cfg, saved, "param_scheduler")
    lines += [line for key, line in schedule.items() if key.endswith(".type")]
    if lines:
        scaled = (cfg.get("auto_scale_lr") or {}).get("enable")
        raise UserError(
            f"{name} cannot be resumed with other settings:\n{listing(dict.fromkeys(lines), 8)}\n"
            + "With --auto-scale-lr, the rate follows the total batch. " * bool(scaled)
            + "Repeat the run's own settings, or start a new run from its weights with --load-from."
        )
    pipeline = other_training(cfg, saved, "training_pipeline")
    for found, outcome in (
        (schedule, "keeps its own schedule"),
        (pipeline, "goes on with other inputs"),
    ):
        if found:
            shown = "; ".join(list(found.values())[:8])
            warnings.warn(f"The resumed run {outcome}. {shown}.", stacklevel=2)
