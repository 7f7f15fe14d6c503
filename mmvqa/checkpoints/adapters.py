"""A fine-tuned checkpoint's adapters alone: asked as a pretrained model, or exported for peft."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import save

from mmvqa.checkpoints.format import Checkpoint, peek_config, read_checkpoint, saved_config
from mmvqa.checkpoints.training_videos import Known, recorded_videos
from mmvqa.checkpoints.validation import registered, validate_config
from mmvqa.config.adapters import ASKED, OWN_FILE, PEFT_FILE
from mmvqa.config.checks import flatten
from mmvqa.config.tuning import is_tuned
from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write, make_folder, refuse_overwriting, write_json
from mmvqa.models.pretrained.adapters import hash_in, in_peft_format, lora_config
from mmvqa.models.pretrained.hub import class_of
from mmvqa.models.tuning.backbone import TunedBackbone
from mmvqa.registry import MODELS

_BESIDE_ADAPTERS = {
    "grounding": "its choice of clips",
    "confounders": "its confounders' adjustment",
}


def is_tuned_checkpoint(source: Any) -> bool:
    """The file is not yet validated, so this imports nothing that it names."""
    saved = saved_config(source) if isinstance(source, Checkpoint) else peek_config(source)
    name = dict(flatten(saved["model"] if saved else {})).get("backbone.type")
    kind = registered(MODELS, name)
    return isinstance(kind, type) and issubclass(kind, TunedBackbone)


def as_pretrained(source: str | Path | Checkpoint) -> dict[str, Any]:
    """Return the ``reader`` and the ``num_frames`` of a ``ZeroShot`` with these adapters."""
    checkpoint = read_checkpoint(source)
    validate_config(saved := saved_config(checkpoint), checkpoint)
    if not is_tuned(saved["model"]):
        raise UserError(f"{checkpoint} has no adapters: it is no fine-tuned pretrained model.")
    if lost := [what for part, what in _BESIDE_ADAPTERS.items() if part in saved["model"]]:
        warnings.warn(
            f"Only the adapters of {checkpoint} are used, without {' or '.join(lost)}, so its "
            "answers may differ from those of the whole checkpoint.",
            stacklevel=2,
        )
    kind: Any = class_of(backbone := saved["model"]["backbone"])
    settings = kind.with_defaults(backbone)
    if (base := checkpoint["state_dict"].get("backbone._extra_state")) is None:
        raise UserError(f"{checkpoint} is damaged: it does not say what its base model was.")
    reader = {key: settings[key] for key in ("name", "revision", *ASKED) if key in settings}
    reader["type"] = f"mmvqa.{kind.reader_class.__name__}"
    reader["adapter"] = {
        "name": str(Path(checkpoint.path).resolve()),
        "trained": {"hash": hash_in(base), "dtype": settings["dtype"]},
        "lora": {"rank": settings["rank"], "alpha": settings["alpha"], "layers": kind.adapted},
    }
    return {"reader": reader, "num_frames": saved["features"]["num_clips"]}


def adapted_on(model: Mapping[str, Any]) -> Known:
    """Return the videos that a zero-shot model's adapters were trained on, as far as is known."""
    adapter = (model.get("reader") or {}).get("adapter") or {}
    return recorded_videos(read_checkpoint(adapter["name"])) if adapter.get("lora") else set()


def export_adapters(source: str | Path, out: Path) -> None:
    """Write a folder that peft loads, with a file of how the model was asked in training."""
    weights = out / "adapter_model.safetensors"
    refuse_overwriting([weights, out / OWN_FILE, out / PEFT_FILE], [source], "--out")
    model = as_pretrained(checkpoint := read_checkpoint(source))
    reader, adapter = model["reader"], model["reader"]["adapter"]
    if (out / "config.json").exists() or (
        (out / PEFT_FILE).exists() and not (out / OWN_FILE).exists()
    ):
        raise UserError(f"{out} holds another model. Choose another --out.")
    make_folder(out, "Choose another --out.")
    base = str(Path(reader["name"]).resolve()) if Path(reader["name"]).is_dir() else reader["name"]
    origin = {"base_model_name_or_path": base, "revision": reader["revision"]}
    config = lora_config(**adapter["lora"], **origin)
    with atomic_write(weights) as file:
        file.write(save(in_peft_format(checkpoint["state_dict"]), {"format": "pt"}))
    asked = {key: reader[key] for key in ASKED if key in reader} | {"frames": model["num_frames"]}
    write_json(out / OWN_FILE, asked | {"trained": adapter["trained"]})
    write_json(out / PEFT_FILE, config.to_dict() | {"inference_mode": True})
