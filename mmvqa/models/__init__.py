"""Methods, and the backbones, heads, encoders and losses they are built from."""

from mmvqa.models import (
    backbones,
    encoders,
    heads,
    interventions,
    layers,
    losses,
    methods,
    pretrained,
    repairs,
    tuning,
)

__all__ = [
    "backbones",
    "encoders",
    "heads",
    "interventions",
    "layers",
    "losses",
    "methods",
    "pretrained",
    "repairs",
    "tuning",
]
