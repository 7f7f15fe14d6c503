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
    asked = _read(own) if own.exists() else {}
    reader = {key: asked[key] for key in ASKED if key in asked}
    reader |= {"name": base, "revision": peft.get("revision")}
    reader["adapter"] = {"name": str(Path(folder).resolve())}
    return {"reader": reader} | ({"num_frames": asked["frames"]} if "frames" in asked else {})
