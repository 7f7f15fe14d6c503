"""Changes to a pipeline's list of steps."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmvqa.config.toolboxes import full_name

Step = Mapping[str, Any]


def with_feature_source(steps: Sequence[Step], **arguments: Any) -> list[Step]:
    """Give every ``LoadFeatures`` step these arguments, in place of any it had."""
    return [
        {"type": step["type"], **arguments} if full_name(step) == "mmvqa.LoadFeatures" else step
        for step in steps
    ]


def _deterministic(step: Step) -> Step | None:
    name = full_name(step)
    if name == "mmaction.RandomCrop":
        return {"type": "mmaction.CenterCrop", "crop_size": step["size"]}
    if name == "mmaction.RandomRescale":
        kept = {key: value for key, value in step.items() if key != "scale_range"}
        return kept | {"type": "mmaction.Resize", "scale": (-1, sum(step["scale_range"]) // 2)}
    if name in ("mmvqa.FlipFrames", "mmaction.Flip"):
        return step if 1 in (step.get("prob"), step.get("flip_ratio")) else None
    if name.startswith("mmaction.") and name not in ("mmaction.CenterCrop", "mmaction.Resize"):
        return None
    return {**step, "random": False} if "random" in step else step


def deterministic(steps: Sequence[Step]) -> list[Step]:
    """Return the steps without randomness. A run with no other split saves its training pipeline.

    A random sample, crop or scale takes the middle, and other augmentations are left out.
    """
    return list(filter(None, map(_deterministic, steps)))
