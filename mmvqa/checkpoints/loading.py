"""A model from its checkpoint alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine import ConfigDict
from mmengine.registry import DefaultScope

from mmvqa.checkpoints.format import load_weights, read_checkpoint, saved_config
from mmvqa.checkpoints.vetting import vet
from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.messages import quoted
from mmvqa.models.methods import ERM
from mmvqa.registry import MODELS


@dataclass(frozen=True)
class Restored:
    """A trained model, and what it was trained with.

    Attributes:
        model: In eval mode, on its device, with every weight loaded.
        config: The saved ``model``, ``features`` and ``dataset``, all safe to build.
        device: Where the model is.
    """

    model: ERM
    config: dict[str, Any]
    device: torch.device


def _usable(device: str | torch.device | None) -> torch.device:
    if device is None:
        return local_device()
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # Each backend has its own way to say that it is absent.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"Cannot use the device {quoted(device)}: {reason}") from error
    return torch.device(device)


def restore(checkpoint: str | Path, device: str | torch.device | None = None) -> Restored:
    """Build the model that a checkpoint describes, without running any code from the file.

    Args:
        checkpoint: The file.
        device: Where to put the model. By default the GPU, if there is one.

    Raises:
        UserError: If the file is damaged, or names anything but registered components.
    """
    place, saved = _usable(device), read_checkpoint(checkpoint)
    try:
        config, weights = saved_config(saved), saved["state_dict"]
        vet(config)
    except UserError as error:
        raise UserError(f"{checkpoint} is refused: its {error}") from error
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise UserError(f"{checkpoint} is damaged: it has no valid config ({error!r}).") from error
    try:
        # Building must not move the random state that a caller has seeded.
        with DefaultScope.overwrite_default_scope("mmvqa"), torch.random.fork_rng(devices=[]):
            model = MODELS.build(ConfigDict(config["model"]))
        load_weights(model, weights, str(checkpoint))
    except UserError:
        raise
    except Exception as error:  # The arguments are the file's, and can be wrong in any way.
        raise UserError(
            f"The model in {checkpoint} cannot be built ({error!r}). The file is damaged, or "
            "comes from a newer mmvqa."
        ) from error
    return Restored(model.to(place).eval(), config, place)
