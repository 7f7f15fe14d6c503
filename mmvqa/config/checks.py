"""Mistakes in a config that would otherwise surface late, or never."""

import difflib
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf
from numbers import Integral, Real
from typing import Any

from mmengine import Config

from mmvqa.config.toolboxes import full_name
from mmvqa.errors import UserError
from mmvqa.evaluation.scoring import score
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.messages import printable, quoted

# What mmengine's runners and mmvqa look up. The other parts' keys are arguments, which are
# checked when the part is built.
_READ = {
    "": """model repairs device features skip_bad_videos allow_other_settings work_dir
        train_dataloader val_dataloader test_dataloader train_cfg val_cfg test_cfg auto_scale_lr
        optim_wrapper param_scheduler val_evaluator test_evaluator default_hooks custom_hooks
        data_preprocessor load_from resume launcher env_cfg log_processor log_level visualizer
        default_scope randomness experiment_name compile model_wrapper_cfg find_unused_parameters
        sync_bn runner_type strategy custom_imports activation_checkpointing
        efficient_conv_bn_eval""",
    "features": "num_clips equal_in decoder appearance motion matcher files streams weights_hashes",
    "auto_scale_lr": "enable base_batch_size",
    "env_cfg": "cudnn_benchmark mp_cfg dist_cfg resource_limit",
}
_COUNTS = (
    r"model\.(num_frames|subtitle_characters|reader\.max_new_tokens)"
    r"|features\.(num_clips|\w+\.(clip_len|frame_interval))"
    r"|\w+_dataloader\.(batch_size|batch_sampler\.pool|.*\.(num_clips|num_frames|clip_len))"
    r"|train_cfg\.(max_epochs|val_interval)|optim_wrapper\.accumulative_counts"
    r"|default_hooks\.logger\.interval|auto_scale_lr\.base_batch_size|log_processor\.window_size"
)
_RATES = r"optim_wrapper\..*\.(lr|weight_decay|lr_mult|decay_mult|max_norm)"
_WEIGHTS = (
    r"model\.((complement|intervention|matching|size|confounder)_loss\.loss_weight|expert_weight"
    r"|discount|data_preprocessor\.(video_noise|clip_dropout))"
)
_RULES = (
    (_COUNTS, Integral, 1, "a whole number of at least 1"),
    (r"\w+_dataloader\.num_workers|randomness\.seed", Integral, 0, "a whole number of at least 0"),
    (_RATES, Real | None, 0, "a number of at least 0"),
    (_WEIGHTS, Real, -inf, "a number"),
)


def flatten(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each setting under its dotted key. A list that holds no dict is one setting."""
    if isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from flatten(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def has_custom_modules(cfg: Config) -> bool:
    """Say whether a config imports a user's code, which could read any key."""
    modules = (cfg.get("custom_imports") or {}).get("imports") or ()
    return bool(set([modules] if isinstance(modules, str) else modules) - {"mmvqa.registry"})


def check_keys(cfg: Config, keys: Iterable[str]) -> None:
    """Refuse a dotted key that nothing would read."""
    for key in keys:
        first, second, *_ = (*key.split("."), None)
        for parent, name in (("", first), (first, second)):
            if parent in _READ and name not in (None, "_delete_", *_READ[parent].split()):
                known = [path for path, _ in flatten(cfg.to_dict()) if path != key]
                close = [path for path in known if path.endswith(f".{key}")]
                close = close[:3] or difflib.get_close_matches(key, known, n=1)
                hint = f" Did you mean {' or '.join(close)}?" if close else ""
                raise UserError(f"Nothing reads the setting {printable(key)}.{hint}")


def check_varied(cfg: Config, keys: Iterable[str]) -> None:
    """Refuse a key whose values would all give a sweep the same result."""
    has_files = bool((cfg.get("features") or {}).get("files"))
    unused = r"features\.(?!files|streams)" if has_files else r"features\.streams"
    for key in keys:
        if key in ("randomness.seed", "work_dir"):
            raise UserError(f"A sweep sets {key} itself. Use --seeds and --out.")
        if re.match(unused, key):
            raise UserError(f"Nothing reads {key} with{'out' * (not has_files)} --features.")
        if not key.startswith("dataset.") and not (
            has_custom_modules(cfg) and key.split(".")[0] in cfg
        ):
            check_keys(cfg, [key])


def warn_of_unused(cfg: Config, split: str | None, chosen: Mapping[str, Any]) -> None:
    """Warn of an option for the test dataset that another split does not take."""
    _, options = vars(cfg).get("as_written") or (None, ())
    place = "test_dataloader.dataset"
    before, now = (
        dict(flatten(dataset, place)) for dataset in (cfg.test_dataloader.dataset, chosen)
    )
    for key in options if split in ("train", "val") else ():
        split_key = key.replace("test", str(split), 1)
        if before.get(key) != now.get(key) and split_key not in options:
            warnings.warn(
                f"{key} is not used for the {split} split. Set {split_key}.", stacklevel=2
            )


def check_values(cfg: Config) -> None:
    """Refuse a count or an amount that is none, and a setting that would leave questions out."""
    optional = ["randomness.seed", "train_cfg.max_epochs"]
    optional += ["features.num_clips"] if (cfg.get("features") or {}).get("files") else []
    for key, value in flatten(cfg.to_dict()):
        for pattern, kind, least, wanted in () if value is None and key in optional else _RULES:
            number: Any = value or 0
            if re.fullmatch(pattern, key) and not (
                isinstance(value, kind) and least <= number < inf
            ):
                raise UserError(f"{key} must be {wanted}, not {quoted(value)}.")
        if value and re.fullmatch(r"(val|test)_dataloader\.(batch_sampler\.)?drop_last", key):
            raise UserError(f"{key} would leave questions out of the score. Remove it.")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] * bool(value)


def check_metrics(cfg: Config, validation: Sequence[Record] | None) -> None:
    """Refuse a schedule or a best checkpoint that waits for a figure that validation lacks."""
    wanted = [
        ("the plateau schedule's monitor", scheduler.get("monitor", "loss"))
        for scheduler in _as_list(cfg.get("param_scheduler"))
        if "ReduceOnPlateau" in full_name(scheduler)
    ]
    hook = (cfg.get("default_hooks") or {}).get("checkpoint") or {}
    if full_name(hook) == "mmvqa.VQACheckpointHook" and hook.get("save_best", True):
        wanted.append(("default_hooks.checkpoint.save_best", hook.get("save_best", "accuracy")))
    metrics = _as_list(cfg.get("val_evaluator"))
    if not validation or {full_name(metric) for metric in metrics} != {"mmvqa.VQAMetric"}:
        return
    if wanted and not any(record.answer is not None or record.spans for record in validation):
        raise UserError("The validation questions have no answers. Add some, or --no-validate.")
    guesses = {record.id: Prediction(record.id, "0", span=(0, 1)) for record in validation}
    names = [
        f"{metric['prefix']}/{name}" if metric.get("prefix") else name
        for metric in metrics
        for name in score(validation, guesses, count=metric.get("count", False))
    ]
    for setting, name in wanted:
        if name not in names:
            shown = printable(", ".join(name for name in names if "total/" not in name), 400)
            raise UserError(f"Validation gives no {quoted(name)}. Set {setting} to one of {shown}.")
