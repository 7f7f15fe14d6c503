"""Tiny models, and batches for them."""

import torch

from mmvqa.models.backbones import VIOLET, Backbone
from mmvqa.models.methods import ERM, Consistency
from mmvqa.models.tuning.backbone import TunedBackbone
from mmvqa.registry import MODELS
from mmvqa.testing.tiny import HEADS, RECORDS, tiny_config
from mmvqa.testing.tiny import tiny_batch as batch

__all__ = ["ALL_BACKBONES", "ALL_METHODS", "BUDGETED", "HEADS", "RECORDS", "batch", "build"]


def registered(base):
    """The package's registered subclasses, so that a new one cannot go untested.

    A project's classes may be in the registry too. They have tests of their own, as the
    pretrained backbones, Consistency and VIOLET do, which read no plain features.
    """
    MODELS.import_from_location()
    return [
        name
        for name, cls in MODELS.module_dict.items()
        if cls.__module__.startswith("mmvqa.")
        and issubclass(cls, base)
        and not issubclass(cls, TunedBackbone | VIOLET | Consistency)
    ]


ALL_METHODS, ALL_BACKBONES = registered(ERM), registered(Backbone)
# Turns igv-sparse's head into the one with a budget of clips.
BUDGETED = dict(
    grounding=dict(type="mmvqa.SparseGroundingHead", hidden_channels=4),
    size_loss=dict(type="mmvqa.SizeLoss"),
)


def build(
    method="ERM", backbone="GCNBlock", head="OpenEndedHead", text=None, records=RECORDS, **changes
):
    """A dict with no type is merged into the part of its name; `network` is the backbone."""
    torch.manual_seed(0)
    model = tiny_config(method, backbone, head, text, records)
    model["backbone"] |= changes.pop("network", {})
    for name, value in changes.items():
        merged = isinstance(value, dict) and "type" not in value
        model[name] = model[name] | value if merged else value
    return MODELS.build(model)
