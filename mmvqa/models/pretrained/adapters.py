"""LoRA adapters (Hu et al., ICLR 2022) on a Hugging Face model, through peft."""

from collections.abc import Mapping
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


def check_base(name: str, found: str, saved: Tensor) -> None:
    """Compare a model's ``weights_hash`` with the one that a checkpoint keeps as its bytes."""
    if saved.tolist() != list(found.encode()):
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
) -> None:
    """Add trained adapters, all or none.

    Args:
        model: Their base model.
        language_side: Its part that a checkpoint keeps a hash of.
        name: A folder in peft's format, or else a checkpoint.
        trained: A checkpoint's ``rank``, ``alpha``, ``layers`` and ``dtype``.
    """
    import peft

    if trained:
        state = read_weights(name)
        if str(model.dtype) == f"torch.{trained['dtype']}":  # Rounding changes the hash.
            saved = state["backbone._extra_state"]
            check_base(model.name_or_path, weights_hash(language_side), saved)
        config = lora_config(trained["rank"], trained["alpha"], trained["layers"])
        weights = in_peft_format(state)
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
