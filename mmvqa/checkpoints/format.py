"""The checkpoint format. A checkpoint is data: reading one runs no code from it."""

import json
import pickle
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import torch
from mmengine import Config
from torch import Tensor, nn

from mmvqa.checkpoints import conventions
from mmvqa.config.patches import patch_size_of
from mmvqa.config.splits import changed, datasets_of, innermost
from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write
from mmvqa.messages import listing
from mmvqa.models.derived import DerivedModule
from mmvqa.models.encoders import HFTextEncoder

FORMAT_VERSION = 1
_DIRECTORY_FLAG = 0x10
_SHARED_PARTS = {"backbone", "text_encoder", "head"}


class Checkpoint(dict[str, Any]):
    """A checkpoint's content. It stands in for its ``path``, so that no file is read twice."""

    path: str

    def __str__(self) -> str:
        return self.path


def describe(cfg: Config) -> dict[str, Any]:
    """Return ``meta["mmvqa"]``: all it takes, beside the weights, to answer a question."""
    datasets = datasets_of(cfg)
    parts = {
        "model": cfg.model,
        "features": cfg.get("features"),
        "dataset": [*datasets.values()][-1],
        "splits": {name: changed(dataset, pipeline=[]) for name, dataset in datasets.items()},
        "conventions": conventions.CURRENT,
        "training_patch_size": patch_size_of(datasets.get("train") or {}),
        "param_scheduler": cfg.get("param_scheduler") or [],
        "training_pipeline": innermost(datasets.get("train") or {}).get("pipeline") or [],
    }
    text = json.dumps(parts, default=lambda value: getattr(value, "__name__", str(value)))
    return {"format_version": FORMAT_VERSION, "config": text}


def saved_config(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Return the ``model``, ``features``, ``dataset`` and ``splits`` that it was trained with."""
    return conventions.spell_out(json.loads(checkpoint["meta"]["mmvqa"]["config"]))


def write_checkpoint(path: Path, checkpoint: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # torch hides a full disk behind an error of its own.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise
        file.flush()
        if objects := torch.serialization.get_unsafe_globals_in_checkpoint(file.name):
            raise UserError(
                f"{path} could never be loaded, as it would hold {', '.join(objects)}. The state "
                "of a model, hook or schedule must be tensors and plain data."
            )


def _check_sums(file: BinaryIO) -> None:
    """Check the CRC-32 of each part, which ``torch.save`` writes and ``torch.load`` ignores."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            for part in archive.infolist():
                if part.external_attr & _DIRECTORY_FLAG:  # torch would make up its content.
                    raise zipfile.BadZipFile(f"{part.filename} is marked as a folder")
                with archive.open(part) as content:
                    while part.CRC and content.read(2**22):  # It is 0 if sums were turned off.
                        pass
    file.seek(0)


def peek_config(path: str | Path) -> dict[str, Any] | None:
    """Return ``saved_config`` without reading the weights, or None if the file has any fault."""
    with suppress(Exception):  # ``read_checkpoint`` will explain it.
        return saved_config(torch.load(path, map_location="cpu", weights_only=True, mmap=True))
    return None


def read_checkpoint(path: str | Path | Checkpoint) -> Checkpoint:
    if isinstance(path, Checkpoint):
        return path
    if not Path(path).is_file():
        raise UserError(f"The checkpoint {path} does not exist.")
    try:
        with Path(path).open("rb") as file:
            _check_sums(file)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
    except PermissionError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{path} holds code, or is no checkpoint. mmvqa loads tensors and plain data only."
        ) from error
    except Exception as error:  # What torch raises depends on where the damage is.
        raise UserError(f"{path} is damaged, or is no checkpoint ({error}).") from error
    try:
        version = int(checkpoint["meta"]["mmvqa"]["format_version"])
    except (KeyError, TypeError, IndexError, ValueError):
        raise UserError(f"{path} is not an mmvqa checkpoint.") from None
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this mmvqa reads up to {FORMAT_VERSION}. "
            "Upgrade mmvqa."
        )
    if "config" in checkpoint["meta"]:  # mmengine's Runner.resume would execute it.
        raise UserError(f"{path} carries a config as code, which mmvqa does not run.")
    try:
        saved_config(checkpoint)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise UserError(
            f"{path} is damaged: it has no valid config. mmvqa reads one as JSON, never as code."
        ) from None
    read = Checkpoint(checkpoint)
    read.path = str(path)
    return read


def inherited_weights(model: nn.Module, checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    """Return the weights, with each vocabulary's rows matched by text to the model's own."""
    weights, saved = dict(checkpoint["state_dict"]), saved_config(checkpoint)["model"]
    parts = {name: p for name, p in model.named_children() if isinstance(p, DerivedModule)}
    # A second head is built from the first one's config, and has none of its own.
    by_kind = {type(part): saved[name] for name, part in parts.items() if name in saved}
    for name, part in parts.items():
        settings, prefix = saved.get(name) or by_kind.get(type(part), {}), f"{name}."
        part_weights = {
            k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)
        }
        if part_weights and set(part.derived) <= set(settings):
            weights |= {prefix + k: v for k, v in part.inherit(part_weights, settings).items()}
    return weights


def with_new_parts(
    model: nn.Module, weights: Mapping[str, Tensor]
) -> tuple[dict[str, Tensor], str]:
    """Fit one method's weights to another, whose own parts start anew. Also say what differs."""
    fresh = model.state_dict()
    before, now = ({name.partition(".")[0] for name in names} for names in (weights, fresh))
    new, gone = (sorted(parts - _SHARED_PARTS) for parts in (now - before, before - now))
    merged = {name: value for name, value in weights.items() if name.partition(".")[0] not in gone}
    merged |= {name: value for name, value in fresh.items() if name.partition(".")[0] in new}
    notes = ("These parts start anew", new), ("These of the checkpoint are not used", gone)
    return merged, " ".join(f"{what}: {', '.join(parts)}." for what, parts in notes if parts)


def load_weights(model: nn.Module, weights: Mapping[str, Tensor], source: str) -> None:
    """Load all of the model's weights, or none."""
    # The tokenizer first: a model that lacks one would fetch it, just to list its weights.
    encoder = getattr(model, "text_encoder", None)
    if isinstance(encoder, HFTextEncoder) and "text_encoder._extra_state" in weights:
        encoder.set_extra_state(weights["text_encoder._extra_state"])
    expected = model.state_dict()
    faults = [f"{name}: not in the checkpoint" for name in expected if name not in weights]
    faults += [f"{name}: not in the model" for name in weights if name not in expected]
    faults += [
        f"{name}: {list(weights[name].shape)} in the checkpoint, {list(value.shape)} in the model"
        for name, value in expected.items()
        if name in weights
        and weights[name].shape != value.shape
        and not name.endswith("_extra_state")
    ]
    if faults:
        raise UserError(
            f"{source} does not fit this config's model:\n{listing(faults, 8)}\n"
            "Use the config and the --cfg-options that it was trained with. Its work dir has both, "
            "in one file."
        )
    model.load_state_dict(weights)
