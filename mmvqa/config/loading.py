"""Finding a config, and applying the usual changes to it."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config

import mmvqa
from mmvqa.config.checks import check_keys, flatten, has_custom_modules
from mmvqa.config.splits import dataset_configs
from mmvqa.config.toolboxes import check_backbone, check_pipeline
from mmvqa.errors import UserError

_SCHEDULE_LENGTHS = ("begin", "end", "T_max", "step_size")
_MMVQA_HOOKS = ("evidence", "finite_loss")


def shipped_configs() -> dict[str, Path]:
    folder = Path(mmvqa.__file__).parent / ".mim" / "configs"
    return {path.stem: path for path in folder.glob("[!_]*/*.py")}


def find_config(name: str | Path) -> Path:
    if Path(name).is_file():
        return Path(name)
    shipped = shipped_configs()
    stem = Path(name).name.removesuffix(".py")
    if stem in shipped and Path(name).parent == Path():
        return shipped[stem]
    close = difflib.get_close_matches(stem, shipped, n=3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise UserError(f"The config {name} does not exist.{hint}")


def _set_epochs(cfg: Config, epochs: int) -> None:
    if epochs < 1:
        raise UserError(f"--epochs must be at least 1, not {epochs}.")
    if not cfg.get("train_cfg"):
        raise UserError("The config trains nothing, so it has no epochs.")
    before, cfg.train_cfg.max_epochs = cfg.train_cfg.max_epochs, epochs
    if "val_begin" in cfg.train_cfg:
        cfg.train_cfg.val_begin = max(round(cfg.train_cfg.val_begin * epochs / before), 1)
    schedulers = cfg.get("param_scheduler") or []
    for scheduler in [schedulers] if isinstance(schedulers, dict) else schedulers:
        # Only a schedule that is converted to iterations can have fractions of an epoch.
        fractional = scheduler.get("convert_to_iter_based", False)
        for key in scheduler.keys() & _SCHEDULE_LENGTHS:
            length = scheduler[key] * epochs / before
            scheduler[key] = length if fractional else max(round(length), int(key != "begin"))
        if "milestones" in scheduler:
            scheduler["milestones"] = [round(m * epochs / before) for m in scheduler["milestones"]]
        if scheduler.get("end", float("inf")) <= scheduler.get("begin", 0):
            scheduler["end"] = scheduler["begin"] + 1


def apply_options(cfg: Config, options: Mapping[str, Any]) -> None:
    try:
        cfg.merge_from_dict(dict(options))
    except (LookupError, TypeError) as error:
        raise UserError(f"Cannot set {' and '.join(options)}: {error}") from error


def load_config(
    config: str | Path,
    *,
    data_root: str | Path | None = None,
    features: Sequence[str | Path] | None = None,
    epochs: int | None = None,
    work_dir: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> Config:
    """Read a config, and change it as the flags of the same names do.

    Args:
        config: A file, or the bare name of a shipped config.
        data_root: The dataset's folder.
        features: Precomputed features, to read instead of extracting any.
        epochs: The length of training. The schedules stretch with it.
        work_dir: Where results go. By default the config's, or ``work_dirs/<config name>``.
        options: Dotted keys and their new values, as for ``--cfg-options``. Applied last.
    """
    path = find_config(config)
    try:
        # Formatting a config with yapf takes seconds once it holds a vocabulary.
        cfg = Config.fromfile(path, format_python_code=False)
    except Exception as error:  # A config is a program, and can raise anything.
        raise UserError(f"Cannot read the config {path}: {error}") from error
    if data_root is not None:
        for _, dataset in dataset_configs(cfg):
            dataset.data_root = str(data_root)
    if features:
        if cfg.get("features") is None:
            raise UserError(f"{path} reads pixels, so it cannot take --features.")
        cfg.features.files = [str(file) for file in features]
    if epochs is not None:
        _set_epochs(cfg, epochs)
    cfg.work_dir = str(work_dir or cfg.get("work_dir") or Path("work_dirs", path.stem))
    options = dict(options or {})
    if not has_custom_modules(cfg):
        check_keys(cfg, dict(flatten(options)))
    # A test must tell what its user chose from what the file happens to say.
    vars(cfg)["as_written"] = cfg.to_dict(), list(options)
    apply_options(cfg, options)
    hooks = cfg.get("default_hooks") or {}
    for name in _MMVQA_HOOKS:  # mmengine lets None turn off only its own default hooks.
        if name in hooks and hooks[name] is None:
            del hooks[name]
    check_backbone((cfg.get("model") or {}).get("backbone"))
    for split, dataset in dataset_configs(cfg):
        check_pipeline(dataset.get("pipeline") or (), f"{split}_dataloader.dataset.pipeline")
    return cfg
