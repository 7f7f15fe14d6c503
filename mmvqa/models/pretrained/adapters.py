"""LoRA adapters (Hu et al., ICLR 2022) on a Hugging Face model, through peft."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.messages import listing
from mmvqa.models.encoders.pretrained import hub_access, read_weights, weights_hash

_IN_A_CHECKPOINT, _IN_PEFT = "backbone.reader.model.", "base_model.model."


def lora_config(rank: int, alpha: int, layers: str, **more: Any) -> Any:
    """``layers`` is a pattern for the names of those that get adapters."""
    from peft import LoraConfig

    return LoraConfig(r=rank, lora_alpha=alpha, target_modules=layers, **more)


def add_adapters(model: Any, config: Any) -> None:
    """Add adapters that change nothing yet. They are float32, whatever the model's precision."""
    from peft import inject_adapter_in_model

    try:
        inject_adapter_in_model(config, model)
    except ValueError as error:
        raise UserError(f"{model.name_or_path} cannot take these adapters. {error}") from error
    for name, weights in model.named_parameters():
        if ".lora_" in name:
            weights.data = weights.data.float()


@contextmanager
def without_adapters(model: nn.Module) -> Iterator[None]:
    from peft.tuners.tuners_utils import BaseTunerLayer

    layers = [layer for layer in model.modules() if isinstance(layer, BaseTunerLayer)]
    try:
        for layer in layers:
            layer.enable_adapters(False)
        yield
    finally:
        for layer in layers:
            layer.enable_adapters(True)


def hash_in(extra_state: Tensor) -> str:
    """Return the ``weights_hash`` that a checkpoint keeps as its bytes."""
    return "".join(map(chr, extra_state.byte().tolist()))


def check_base(name: str, found: str, saved: str) -> None:
    if found != saved:
        raise UserError(
            f"{name!r} does not have the weights that these adapters were trained on. Set "
            "model.backbone.revision to that run's, or its name to a copy of them."
        )


def in_peft_format(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the adapters of a checkpoint's state dict, under the names that peft saves."""
    return {
        _IN_PEFT + name.removeprefix(_IN_A_CHECKPOINT).replace(".default.", "."): weights
        for name, weights in state.items()
        if name.startswith(_IN_A_CHECKPOINT)
    }


def load_adapter(
    model: Any,
    language_side: nn.Module,
    name: str,
    trained: Mapping[str, Any] | None = None,
    lora: Mapping[str, Any] | None = None,
) -> None:
    """Add trained adapters, all or none.

    Args:
        model: Their base model.
        language_side: Its part that training keeps a hash of.
        name: A folder in peft's format, or else a checkpoint.
        trained: If mmvqa trained them, that ``hash`` and the ``dtype`` that it was taken in.
        lora: A checkpoint's arguments for ``lora_config``.
    """
    import peft

    if trained and Path(base := model.name_or_path).is_dir():  # A hub model's commit is pinned.
        if str(model.dtype) == f"torch.{trained['dtype']}":
            check_base(base, weights_hash(language_side), trained["hash"])
        else:
            note = f"Only in {trained['dtype']} is {base} checked to be the base of these adapters."
            warnings.warn(note, stacklevel=2)
    if lora:
        config, weights = lora_config(**lora), in_peft_format(read_weights(name))
    else:
        with hub_access(name):
            config = peft.PeftConfig.from_pretrained(name)
            weights = peft.load_peft_weights(name, "cpu")
        if not isinstance(config, peft.LoraConfig) or config.megatron_config:  # It names code.
            raise UserError(f"{name} is no plain LoRA adapter, which is the kind that mmvqa reads.")
    add_adapters(model, config)
    weights = {key.removeprefix(_IN_PEFT): value for key, value in weights.items()}
    try:
        report: Any = peft.set_peft_model_state_dict(model, weights)
    except RuntimeError as error:
        raise UserError(f"{name} does not fit {model.name_or_path}: {error}") from error
    if faults := [*report.unexpected_keys, *(k for k in report.missing_keys if ".lora_" in k)]:
        raise UserError(f"{name} does not fit {model.name_or_path}:\n{listing(faults, 8)}")
    model.eval().requires_grad_(False)


def trained_here(reader: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """Return ``trained`` of a reader's config. Such a model is asked as in its training."""
    return ((reader or {}).get("adapter") or {}).get("trained")
