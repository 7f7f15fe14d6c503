"""What can be audited: models of mmvqa's, functions, models on a server, files of predictions."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmvqa.checkpoints.format import Checkpoint
from mmvqa.checkpoints.loading import LoadedModel, Source, load_model, refuse_unused_options
from mmvqa.config.loading import shipped_configs
from mmvqa.devices import best_dtype, local_device
from mmvqa.errors import UserError
from mmvqa.inference.replying import Function
from mmvqa.inference.server import Endpoint
from mmvqa.messages import printable


@dataclass(frozen=True)
class Served:
    """A model's name on a server."""

    model: str
    endpoint: Endpoint


@dataclass(frozen=True)
class PredictionsFile:
    path: Path


Given = Source | Function | Served | PredictionsFile
Subject = LoadedModel | Function | Served | PredictionsFile


def on_server(model: Any, endpoint: Endpoint | None) -> Given:
    """With an endpoint, take a text for a name there, unless it is a file or a shipped config."""
    if endpoint is None or not isinstance(model, str) or model in shipped_configs():
        return model
    is_ours = os.path.isfile(model) or re.search(r"\.(pth|py)\Z", model)  # noqa: PTH113
    return model if is_ours and not model.endswith(".gguf") else Served(model, endpoint)


def load_all(
    given: Sequence[Given], features: Sequence[Path], evidence: bool | str, dtype: str | None
) -> list[Subject]:
    """Load the models that run here, on the CPU for now. The arguments are for those alone."""
    subjects: list[Any] = []
    for own in given:
        if isinstance(own, str | os.PathLike | Checkpoint):
            subjects.append(load_model(own, "cpu", evidence, dtype or best_dtype(local_device())))
        elif callable(own) or isinstance(own, Served | PredictionsFile):
            subjects.append(own)
        else:
            raise UserError(
                f"A model must be a name, a path or a function, not {type(own).__name__}."
            )
    models = [own for own in subjects if isinstance(own, LoadedModel)]
    refuse_unused_options(models, evidence, dtype)
    if features and not models:
        raise UserError("--features is for checkpoints that read features, and none is given.")
    # The features are for the models that were trained on files or, if none was, for all.
    readers = [m for m in models if m.feature_files] or [m for m in models if m.config["features"]]
    for model in (readers or models) if features else ():
        model.use_features(features)
    return subjects


def describe(subject: Subject) -> dict[str, Any]:
    """Return its ``kind``, the ``path`` or name that it came by, and what else identifies it."""
    if isinstance(subject, LoadedModel):
        method = subject.config["model"]["type"].removeprefix("mmvqa.")
        found = {"kind": "checkpoint", "path": subject.name, "method": method}
        hub = subject.hub_models
        return found | ({"kind": "pretrained", "pretrained": hub} if hub else {})
    if isinstance(subject, Served):
        return {"kind": "server", "path": subject.model, "endpoint": subject.endpoint.url}
    if isinstance(subject, PredictionsFile):
        return {"kind": "predictions", "path": str(subject.path)}
    return {"kind": "function", "path": getattr(subject, "__name__", type(subject).__name__)}


def _usual_name(described: Mapping[str, Any]) -> str:
    path = Path(described["path"])
    if described["kind"] == "checkpoint":
        return described["method"]
    return path.stem if described["kind"] == "predictions" else path.name or described["path"]


def model_names(paths: Sequence[Path], usual: Sequence[str]) -> list[str]:
    """Return the usual names or, if two share one, the parts of the paths that differ."""
    if len(set(usual)) == len(usual):
        return list(usual)
    parts = [path.absolute().parts for path in paths]
    columns = enumerate(zip(*parts, strict=False))
    start = next((i for i, column in columns if len(set(column)) > 1), min(map(len, parts)) - 1)
    for end in range(start + 1, max(map(len, parts)) + 1):
        names = [printable("/".join(own[start:end]), 1000) for own in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{name} ({number})" for number, name in enumerate(usual, 1)]


def name_all(subjects: Sequence[Subject]) -> list[str]:
    described = list(map(describe, subjects))
    return model_names([Path(own["path"]) for own in described], [*map(_usual_name, described)])


def reads_videos(subject: Subject) -> bool:
    if isinstance(subject, LoadedModel):
        return not subject.feature_files
    return not isinstance(subject, PredictionsFile)


def files_of(subject: Subject) -> Sequence[str | Path]:
    if isinstance(subject, LoadedModel):
        return subject.files
    return [subject.path] if isinstance(subject, PredictionsFile) else []
