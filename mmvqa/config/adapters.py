"""A folder of adapters in peft's format, as a model."""

import json
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.text import decode, read_bytes

PEFT_FILE, OWN_FILE = "adapter_config.json", "mmvqa.json"
ASKED = ("prompt", "choice_prompt", "letter_prompt", "choice", "max_new_tokens", "frame_size")
"""The settings of a reader that its training fixes."""


def is_adapter_folder(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source, PEFT_FILE).is_file()


def is_exported(source: object) -> bool:
    return is_adapter_folder(source) and Path(str(source), OWN_FILE).is_file()


def _read(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(decode(read_bytes(path), path))}
    except (TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged: {error}") from error


def read_adapter_folder(folder: str) -> dict[str, Any]:
    """Return a ``ZeroShot``'s ``reader`` without its type, and ``num_frames`` if it is ours."""
    peft, own = _read(Path(folder, PEFT_FILE)), Path(folder, OWN_FILE)
    if not isinstance(base := peft.get("base_model_name_or_path"), str) or not base:
        raise UserError(f"{Path(folder, PEFT_FILE)} does not name its base_model_name_or_path.")
    adapter: dict[str, Any] = {"name": str(Path(folder).resolve())}
    reader = {"name": base, "revision": peft.get("revision"), "adapter": adapter}
    if not own.exists():
        return {"reader": reader}
    asked = _read(own)
    try:
        adapter["trained"] = {key: str(asked["trained"][key]) for key in ("hash", "dtype")}
        frames = int(asked["frames"])
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{own} is damaged ({error!r}). Export the checkpoint again.") from error
    return {"reader": reader | {k: asked[k] for k in ASKED if k in asked}, "num_frames": frames}
