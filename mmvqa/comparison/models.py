"""Any MODEL as a config that ``test`` takes."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine import Config, ConfigDict

from mmvqa.audit.probing.models import model_names
from mmvqa.checkpoints.format import read_checkpoint, saved_config
from mmvqa.checkpoints.loading import is_name, reader_in, source_kind
from mmvqa.checkpoints.repair_file import RepairFile, is_repair_file, read_repair_file
from mmvqa.checkpoints.validation import validate_config
from mmvqa.config.adapters import is_exported
from mmvqa.config.loading import load_config
from mmvqa.config.model_options import FROM_A_FILE, ModelOptions
from mmvqa.config.pipelines import deterministic, with_feature_source
from mmvqa.config.pretrained import BY_NAME, complete, configure, is_zero_shot
from mmvqa.config.splits import innermost
from mmvqa.devices import usable_device
from mmvqa.errors import UserError
from mmvqa.evidence import IMAGE_MODEL
from mmvqa.models.pretrained.function import Function, name_of

Source = str | Path | Function


@dataclass
class Entrant:
    """One row of the table.

    Attributes:
        name: Its heading.
        source: What it was given as.
        cfg: Its config, still without a benchmark.
        taken: The options that suit it.
        checkpoint: The file of its weights, if it has one.
        repaired: Its repair file, if it is one.
    """

    name: str
    source: str
    cfg: Config
    taken: set[str]
    checkpoint: str | None = None
    repaired: RepairFile | None = None


def _config_of_checkpoint(path: str) -> Config:
    cfg, checkpoint = load_config(BY_NAME), read_checkpoint(path)
    validate_config(saved := saved_config(checkpoint), checkpoint)
    cfg.model, cfg.features = ConfigDict(saved["model"]), saved["features"]
    steps = with_feature_source(innermost(saved["dataset"])["pipeline"])
    cfg.test_dataloader.dataset.pipeline = deterministic(steps)
    return cfg


def _repaired(path: str, options: ModelOptions) -> Entrant:
    file, name = read_repair_file(path), Path(path).stem
    if file.checkpoint is None:
        taken = file.configure(cfg := load_config(BY_NAME), options)
        return Entrant(name, path, cfg, taken, None, file)
    configure(cfg := _config_of_checkpoint(file.checkpoint), file.flags)
    cfg.repairs = file.repairs
    return Entrant(name, path, cfg, {FROM_A_FILE}, file.checkpoint, file)


def _entrant(source: Any, options: ModelOptions) -> Entrant:
    if not (callable(source) or isinstance(source, str | os.PathLike)):
        kind = type(source).__name__
        raise UserError(f"A model must be a name, a path or a function, not {kind}.")
    text = name_of(source) if callable(source) else os.fspath(source)
    if is_repair_file(source):
        return _repaired(text, options)
    if not (options.endpoint and isinstance(source, str) and is_name(source, options)):
        options = replace(options, endpoint=None)
    kind = "name" if options.endpoint else source_kind(source)
    if kind == "checkpoint":
        sought = replace(options, evidence=IMAGE_MODEL) if options.evidence is True else options
        if tuned := reader_in(text, sought):
            taken = configure(cfg := load_config(BY_NAME), options, tuned)
            return Entrant(Path(text).stem, text, cfg, taken)
        cfg = _config_of_checkpoint(text)
        return Entrant(Path(text).stem, text, cfg, configure(cfg, options), text)
    if not is_zero_shot(cfg := load_config(BY_NAME if kind == "name" else text)):
        raise UserError(f"{text} must be trained first. Give the checkpoint of its run.")
    reader = (source if callable(source) else text) if kind == "name" else None
    choice, form = options.choice or "letter", options.frames_as or "video"
    if not is_exported(reader):
        options = replace(options, choice=choice, frames_as=form)
    taken = configure(cfg, options, reader)
    return Entrant(Path(text).name.removesuffix(".py") or text, text, cfg, taken)


def _use_features(entrants: Sequence[Entrant], files: Sequence[str | Path]) -> None:
    """They are for the models that were trained on files or, if none was, for all that can."""
    able = [entrant.cfg.features for entrant in entrants if entrant.cfg.get("features")]
    if not able:
        raise UserError("--features is for checkpoints that read features, and none is given.")
    for features in [features for features in able if features.get("files")] or able:
        features.files = list(map(str, files))


def read_models(
    models: Sequence[Source] | Mapping[str, Source],
    options: ModelOptions,
    device: str | None,
    features: Sequence[str | Path],
) -> list[Entrant]:
    """Check the models, and load none. Each takes the options that suit it, and each suits one."""
    sources = list(models.values() if isinstance(models, Mapping) else dict.fromkeys(models))
    entrants = [_entrant(source, options) for source in sources]
    usual = {"evidence"} if options.evidence is False else set()
    options.require(usual.union(*(entrant.taken - {FROM_A_FILE} for entrant in entrants)))
    if features:
        _use_features(entrants, features)
    names = model_names([Path(e.source) for e in entrants], [e.name for e in entrants])
    given = list(models) if isinstance(models, Mapping) else names
    for entrant, name in zip(entrants, given, strict=True):
        entrant.name, entrant.cfg.device = name, device
        for reason in options.unsuited({*entrant.taken, "endpoint", "evidence", "dtype"}).values():
            warnings.warn(f"{name} is asked in its usual way. {reason}", stacklevel=2)
        if is_zero_shot(entrant.cfg):
            complete(entrant.cfg, usable_device(device), exact=True)
    return entrants
