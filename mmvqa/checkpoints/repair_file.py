"""A repair file: a model, how it is asked, and its repairs. Reading one runs no code from it."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mmengine import Config, ConfigDict

from mmvqa.checkpoints.validation import validate_part
from mmvqa.config.model_options import (
    FROM_A_FILE,
    Endpoint,
    ModelOptions,
    add_premise_check,
    set_text_and_search,
)
from mmvqa.config.splits import innermost
from mmvqa.config.toolboxes import full_name
from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.io.files import write_json
from mmvqa.io.text import decode, read_bytes
from mmvqa.messages import quoted
from mmvqa.models.pretrained import FunctionReader, ServerReader, ZeroShot
from mmvqa.models.pretrained.function import Function, name_of
from mmvqa.models.pretrained.hub import class_of, is_hub_model, usual_dtype
from mmvqa.registry import MODELS, TRANSFORMS

FORMAT_VERSION = 1
_MAX_BYTES = 10**6
_TEXT_STEPS = ("mmvqa.LoadSubtitles", "mmvqa.LoadSpeech")
_FLAGS = ("choice", "frames", "prompt", "max_new_tokens")
# The functions that this process has repaired. A file cannot hold one, and must not import one.
_FUNCTIONS: dict[str, Function] = {}


def is_repair_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".json")


def _portable(model: Mapping[str, Any], is_chosen: bool) -> dict[str, Any]:
    """Return a zero-shot model's config in a form that works from any folder and on any device.

    It keeps a precision only if the user chose it.
    """
    found = {k: dict(v) if isinstance(v, Mapping) else v for k, v in model.items()}
    parts = [found[name] for name in ("reader", "evidence") if is_hub_model(found.get(name))]
    for part in parts:
        part.pop("spread", None)
        if Path(part["name"]).is_dir():
            part["name"] = str(Path(part["name"]).resolve())
    if function := (reader := found.get("reader") or {}).get("function"):
        _FUNCTIONS[token := uuid.uuid4().hex] = function
        reader |= {"function": name_of(function), "name": token}
    is_usual = not is_chosen and found["dtype"] == usual_dtype(local_device(), parts)
    return found | {"dtype": None} if is_usual else found


def write_repair_file(
    path: Path,
    source: str | Mapping[str, Any],
    options: ModelOptions,
    weights: str,
    repairs: list[dict[str, Any]],
    fitted: Mapping[str, Any],
) -> None:
    """Write a repaired model.

    Args:
        path: The file.
        source: A checkpoint's path, or the config of a model that needs no training.
        options: How it is asked.
        weights: The hash that pins its files.
        repairs: Their configs, the first innermost.
        fitted: What they were fitted on and what they gained, for people to read.
    """
    model: dict[str, Any]
    if isinstance(source, str):
        flags = {name: value for name in _FLAGS if (value := getattr(options, name)) is not None}
        model = {"checkpoint": str(Path(source).resolve()), "flags": flags}
    else:
        steps = innermost(source["dataset"])["pipeline"]
        steps = [step for step in steps if full_name(step) not in _TEXT_STEPS]
        model = {
            "model": _portable(source["model"], options.dtype is not None),
            "pipeline": [{k: v for k, v in step.items() if k != "matcher"} for step in steps],
            "features": source["features"],
        }
    about = {"weights": weights, "repairs": repairs, "fitted": dict(fitted)}
    write_json(path, {"format_version": FORMAT_VERSION, **model, **about}, allow_nan=False)


def _function(reader: Mapping[str, Any], path: str) -> Function:
    found = _FUNCTIONS.get(reader["name"]) or MODELS.module_dict.get(reader["function"])
    if found is None or isinstance(found, type):
        raise UserError(
            f"{path} repairs the function {quoted(reader['function'])}. Register that with "
            "@MODELS.register_module(), and import its module first or name it with --imports."
        )
    return found


def _checked_reader(reader: dict[str, Any], path: str, options: ModelOptions) -> dict[str, Any]:
    """Validate a reader's config, as far as a checkpoint's could not hold the same."""
    if full_name(reader) == f"mmvqa.{ServerReader.__name__}":
        given = reader["endpoint"]
        server = Endpoint(given) if isinstance(given, str) else Endpoint(**given)
        # Anyone can write an address into a file, so the key goes only where the user says.
        server = options.endpoint or replace(server, sends_key=False)
        request = (given.get("options") if isinstance(given, dict) else None) or {}
        return reader | {"endpoint": vars(server) | {"options": request | dict(server.options)}}
    if full_name(reader) == f"mmvqa.{FunctionReader.__name__}":
        return reader | {"function": _function(reader, path), "name": None}
    # Sizes are harmless, but other processor settings could tell transformers what to fetch.
    sizes = all(isinstance(size, int) for size in (reader.get("processor") or {}).values())
    checked = {key: value for key, value in reader.items() if not (key == "processor" and sizes)}
    validate_part(checked, MODELS, "model.reader", path)
    return reader


@dataclass(frozen=True)
class RepairFile:
    """A file's content, of which ``checkpoint`` or else ``model`` is set."""

    path: str
    weights: str
    repairs: list[dict[str, Any]]
    checkpoint: str | None = None
    flags: ModelOptions = field(default_factory=ModelOptions)
    model: dict[str, Any] | None = None
    pipeline: list[dict[str, Any]] | None = None
    features: dict[str, Any] | None = None

    def check_weights(self, weights: str) -> None:
        if weights != self.weights:
            raise UserError(
                f"{self.path} was fitted to other weights or code than its model has now. Put "
                "those back, or run `mmvqa repair` on the model again."
            )

    def configure(self, cfg: Config, options: ModelOptions) -> set[str]:
        """Put its zero-shot model into a config, and return the options that still suit it."""
        assert self.model is not None
        with _refusing(self.path):
            reader = self.model.get("reader")
            validate_part(self.model | {"reader": None}, MODELS, "model", self.path)
            validate_part(self.features, MODELS, "features", self.path)
            validate_part(self.pipeline, TRANSFORMS, "pipeline", self.path)
            if not (issubclass(class_of(self.model), ZeroShot) and self.pipeline):
                raise ValueError("it needs a ZeroShot model and a pipeline")
            model = self.model | {"reader": reader and _checked_reader(reader, self.path, options)}
        cfg.model, cfg.features, cfg.repairs = ConfigDict(model), self.features, self.repairs
        innermost(cfg.test_dataloader.dataset).pipeline = self.pipeline
        cfg.model.dtype = options.dtype or model.get("dtype")
        if reader and options.decline:
            add_premise_check(cfg)
        taken = set_text_and_search(cfg, options)
        agreeing = {
            "frames_as": (options.frames_as == "video") == bool((reader or {}).get("video")),
            "fps": options.fps == model.get("fps"),
            "dtype": True,
            "endpoint": "endpoint" in (reader or {}),
            "evidence": options.evidence is False and not model.get("evidence"),
            "frames": options.frames == model.get("num_frames"),
            "choice": options.choice == (reader or {}).get("choice", "letter"),
            "decline": bool(reader),
            FROM_A_FILE: True,
        }
        return taken | {name for name, agrees in agreeing.items() if agrees}


@contextmanager
def _refusing(path: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise UserError(f"{path} is no repair file, or is damaged ({error!r}).") from error


def read_repair_file(source: Any) -> RepairFile:
    path = Path(source)
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is too large to be a repair file.")
    with _refusing(str(path)):
        found = json.loads(decode(read_bytes(path), path))
        if found["format_version"] != FORMAT_VERSION:
            version = quoted(found["format_version"])
            raise UserError(f"{path} has the format version {version}. Upgrade mmvqa to read it.")
        shared = str(path), str(found["weights"]), list(map(dict, found["repairs"]))
        if "checkpoint" in found:
            flags = ModelOptions(**{name: found["flags"].get(name) for name in _FLAGS})
            return RepairFile(*shared, os.fspath(found["checkpoint"]), flags)
        parts = dict(found["model"]), list(map(dict, found["pipeline"])), found["features"]
        return RepairFile(*shared, None, ModelOptions(), *parts)
