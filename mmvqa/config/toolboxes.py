"""Checking where a config puts the components of other toolboxes.

In the wrong place, one fails deep inside a run, or silently does nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from mmvqa.errors import UserError, require_toolbox

# mmcv has steps of these names, which a bare name finds. They look for one `img`, and skip clips.
_ALSO_IN_MMCV = ("CenterCrop", "Normalize", "Pad", "RandomFlip", "RandomResize", "Resize")
_PACKING = ("mmaction.FormatShape", "mmaction.PackActionInputs")
_ON_FRAMES = ("mmaction.", "mmvqa.CropFrames", "mmvqa.FlipFrames", "mmvqa.ResizeFrames")
# These of MMAction2's take plain numbers and load nothing, so a checkpoint may name them.
PLAIN_STEPS = (
    "CenterCrop",
    "ColorJitter",
    "Flip",
    "MultiScaleCrop",
    "RandomCrop",
    "RandomErasing",
    "RandomRescale",
    "RandomResizedCrop",
    "Resize",
)


def full_name(settings: Mapping[str, Any], scope: str = "mmvqa") -> str:
    """Return a component's type with its scope, as in ``mmaction.Resize``."""
    name = str(settings.get("type"))
    return name if "." in name else f"{settings.get('_scope_', scope)}.{name}"


def _check_mmaction_step(step: Mapping[str, Any], subject: str, decoded: bool) -> None:
    require_toolbox("mmaction", f"{subject}, and")
    if not decoded:
        raise UserError(
            f"{subject}, with no mmvqa.DecodeFrames before it. MMAction2's transforms work on the "
            "frames that mmvqa has sampled and decoded."
        )
    if full_name(step) in _PACKING:
        raise UserError(f"{subject}. End the pipeline with mmvqa.PackVQAInputs alone.")

    from mmvqa.registry import TRANSFORMS  # Other configs load without torch.

    try:
        TRANSFORMS.build(dict(step))
    except Exception as error:  # They check their arguments with any kind of error, and assert.
        raise UserError(f"{subject}, which cannot be built: {error!r}") from error


def check_pipeline(steps: Sequence[Any], place: str) -> None:
    """Refuse a step that would get no frames, and one of another toolbox with wrong arguments."""
    decoded = cut = False
    for number, step in enumerate(steps):
        if not isinstance(step, Mapping):
            continue
        name, where = full_name(step), f"{place}.{number}"
        decoded |= name == "mmvqa.DecodeFrames"
        if cut and name.startswith(_ON_FRAMES):
            raise UserError(f"{where} is {name}, which needs whole frames. Put it before Patchify.")
        cut |= name == "mmvqa.Patchify" and step.get("patch_size") is not None
        if name.startswith("mmaction."):
            _check_mmaction_step(step, f"{where} is {name}", decoded)
        elif step.get("type") in _ALSO_IN_MMCV:
            raise UserError(
                f"{where} is a bare {step['type']}, which would be mmcv's transform for single "
                "images. Write its scope, as in mmaction.Resize."
            )


def check_backbone(backbone: object) -> None:
    """Refuse a network that reads no question as the model's backbone."""
    name = full_name(backbone) if isinstance(backbone, Mapping) else ""
    for scope, stream, extractor in (
        ("mmpretrain", "appearance", "MMPretrainExtractor"),
        ("mmaction", "motion", "MMActionExtractor"),
    ):
        if name.startswith(f"{scope}."):
            raise UserError(
                f"model.backbone must read both video and text, and {name} does not. Make it the "
                f"`backbone` of an mmvqa.{extractor}, in features.{stream}."
            )
