"""What can be audited: any model that can be asked, and files of predictions."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmvqa.checkpoints.format import Checkpoint
from mmvqa.checkpoints.loading import LoadedModel, Source, is_name, load_model
from mmvqa.checkpoints.repair_file import is_repair_file
from mmvqa.config.model_options import ModelOptions
from mmvqa.devices import INT8, best_dtype, check_dtype, local_device
from mmvqa.errors import UserError
from mmvqa.messages import printable


@dataclass(frozen=True)
class PredictionsFile:
    path: Path


Given = Source | PredictionsFile
Subject = LoadedModel | PredictionsFile


def _load(source: Any, options: ModelOptions, name: str | None) -> LoadedModel:
    """Load a model on the CPU for now, in the precision of the device that it will run on."""
    if not (isinstance(source, str | os.PathLike | Checkpoint) or callable(source)):
        raise UserError(
            f"A model must be a name, a path or a function, not {type(source).__name__}."
        )
    # With an endpoint, a text is a name there, unless it is a checkpoint or a config.
    is_there = is_repair_file(source) or (isinstance(source, str) and is_name(source, options))
    endpoint = options.endpoint if is_there else None
    check_dtype(options.dtype, device := local_device())
    dtype = options.dtype or (None if device.type == "cpu" else best_dtype(device))
    return load_model(source, "cpu", replace(options, endpoint=endpoint, dtype=dtype), name)


def _dtype(subject: Subject) -> str | None:
    """Return the precision of a pretrained model that runs here."""
    if isinstance(subject, LoadedModel) and subject.is_zero_shot and subject.hub_models:
        return subject.config["model"]["dtype"]
    return None


def load_all(
    given: Sequence[Given],
    features: Sequence[Path],
    options: ModelOptions,
    names: Sequence[str] | None = None,
) -> list[Subject]:
    """Load the models. Each takes the options that suit it, and each option must suit one."""
    labels: Sequence[str | None] = names or [None for _ in given]
    subjects = [
        source if isinstance(source, PredictionsFile) else _load(source, options, name)
        for source, name in zip(given, labels, strict=True)
    ]
    if {INT8, "float32"} <= set(map(_dtype, subjects)):  # Rounding must not decide between them.
        exact = replace(options, dtype="float32")
        subjects = [
            _load(source, exact, name) if _dtype(subject) == INT8 else subject
            for subject, source, name in zip(subjects, given, labels, strict=True)
        ]
    models = [subject for subject in subjects if isinstance(subject, LoadedModel)]
    options.require({"endpoint"}.union(*(model.options_taken for model in models)))
    for model in models:
        expected = {*model.options_taken, "endpoint", "evidence", "dtype"}
        for reason in options.unsuited(expected).values():
            warnings.warn(f"{model.name} is asked in its usual way. {reason}", stacklevel=2)
    if features and not models:
        raise UserError("--features is for checkpoints that read features, and none is given.")
    # The features are for the models that were trained on files or, if none was, for all.
    readers = [m for m in models if m.feature_files] or [m for m in models if m.config["features"]]
    for model in (readers or models) if features else ():
        model.use_features(features)
    return subjects


def describe(subject: Subject) -> dict[str, Any]:
    """Return its ``kind``, the ``path`` or name that it came by, and what else identifies it."""
    if isinstance(subject, PredictionsFile):
        return {"kind": "predictions", "path": str(subject.path)}
    return subject.describe()


def _usual_name(described: Mapping[str, Any]) -> str:
    path = Path(described["path"])
    if described["kind"] == "checkpoint":
        return described["method"]
    return (
        path.stem
        if described["kind"] in ("predictions", "repaired")
        else path.name or described["path"]
    )


def model_names(paths: Sequence[Path], usual: Sequence[str]) -> list[str]:
    """Return the usual names or, if two share one, the parts of the paths that differ."""
    if len(set(usual)) == len(usual):
        return list(usual)
    parts = [path.absolute().parts for path in paths]
    columns = enumerate(zip(*parts, strict=False))
    start = next((i for i, column in columns if len(set(column)) > 1), min(map(len, parts)) - 1)
    for end in range(start + 1, max(map(len, parts)) + 1):
        names = [printable("/".join(path[start:end]), 1000) for path in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({number})" for number, name in enumerate(usual, 1)]


def name_all(subjects: Sequence[Subject]) -> list[str]:
    described = list(map(describe, subjects))
    return model_names([Path(found["path"]) for found in described], [*map(_usual_name, described)])


def reads_videos(subject: Subject) -> bool:
    return isinstance(subject, LoadedModel) and not subject.feature_files


def files_of(subject: Subject) -> Sequence[str | Path]:
    return subject.files if isinstance(subject, LoadedModel) else [subject.path]
