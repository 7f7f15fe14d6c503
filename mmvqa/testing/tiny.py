"""Tiny models, and a batch for them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.io import Record
from mmvqa.models.methods import ERM
from mmvqa.registry import MODELS
from mmvqa.structures import VQADataSample

Part = str | Mapping[str, Any]
"""A config, or the class name of one of mmvqa's own methods or backbones."""

FrameSize = int | tuple[int, int, int] | None
"""The side of a clip's one square frame, or ``(clip_len, H, W)``. None stands for features."""

_GRAPH = dict(hidden_channels=8, dropout=0.0, fusion=dict(inner_channels=32, chunks=4, rank=2))
_VIT = dict(channels=16, num_layers=2, num_heads=2, mlp_ratio=1, patch_size=None, max_frames=6)
BACKBONES: dict[str, dict[str, Any]] = {
    "GCNBlock": _GRAPH,
    "HGA": _GRAPH | dict(residual=True, gate_channels=12),
    "CoMem": dict(hidden_channels=8, dropout=0.0, hops=2),
    "ViT": _VIT,
    "AllInOne": _VIT,
}
_IGV: dict[str, Any] = dict(
    grounding=dict(type="mmvqa.GroundingHead", hidden_channels=4),
    complement_loss=dict(type="mmvqa.UniformKLLoss", loss_weight=0.1),
    intervention_loss=dict(type="mmvqa.ConsistencyKLLoss", loss_weight=0.1),
)
METHODS: dict[str, dict[str, Any]] = {
    "ERM": {},
    "IGV": _IGV,
    "SparseIGV": _IGV
    | dict(
        grounding=dict(type="mmvqa.MatchingHead", channels=4, dropout=0.0),
        matching_loss=dict(type="mmvqa.MatchingLoss"),
    ),
    "Confounder": dict(
        confounders=dict(type="mmvqa.ConfounderHead", num_queries=4, num_layers=1, num_heads=2),
        confounder_loss=dict(type="mmvqa.GCELoss"),
    ),
}
METHODS["SparseIGVConfounder"] = METHODS["SparseIGV"] | METHODS["Confounder"]
HEADS = ["OpenEndedHead", "CountHead", "MultipleChoiceHead"]
RECORDS = [
    Record("a", "v1", "how many cats", "1", ("1", "2"), 0),
    Record("b", "v2", "how many dogs run on the grass", "10", ("3", "2", "10"), 2),
    Record("c", "v3", "count the birds", "2", ("1", "2", "3", "10"), 1),
    Record("d", "v4", "cats", "3", ("10", "3"), 1),
]
_STREAMS = [4, 2]


def config_of(part: Part, presets: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Return a part's config. ``presets`` is ``METHODS`` or ``BACKBONES``."""
    if isinstance(part, str):
        if part not in presets:
            raise UserError(
                f"{part!r} is none of {', '.join(presets)}. Give a config for it instead."
            )
        return dict(type=f"mmvqa.{part}", **presets[part])
    if "type" not in part or MODELS.get(part["type"]) is None:
        raise UserError(
            f"No model component is registered as {part.get('type')!r}. Import its module first."
        )
    return dict(part)


def tiny_config(
    method: Part,
    backbone: Part,
    head: str,
    text_encoder: Mapping[str, Any] | None = None,
    records: Sequence[Record] = RECORDS,
) -> dict[str, Any]:
    """Return a model's config, with the vocabularies of the records."""
    model = config_of(method, METHODS)
    model.update(backbone=config_of(backbone, BACKBONES), video_channels=list(_STREAMS))
    parts = {
        "head": {"type": f"mmvqa.{head}"},
        "text_encoder": text_encoder or dict(type="mmvqa.WordEmbeddings", channels=8, min_count=1),
    }
    for name, settings in parts.items():
        component: Any = MODELS.get(config_of(settings, {})["type"])
        model[name] = {**settings, **component.derive(records, settings)}
    return model


def tiny_model(
    method: Part = "ERM",
    backbone: Part = "GCNBlock",
    head: str = "OpenEndedHead",
    frame_size: FrameSize = None,
) -> ERM:
    """Build a model for ``tiny_batch``, with word embeddings 8 wide.

    Args:
        method: A method's config, or the class name of one of mmvqa's own.
        backbone: Likewise.
        head: ``"OpenEndedHead"``, ``"CountHead"`` or ``"MultipleChoiceHead"``.
        frame_size: As for ``tiny_batch``.
    """
    config = tiny_config(method, backbone, head)
    return MODELS.build(config if frame_size is None else config | {"video_channels": [3]})


def tiny_video(length: int, seed: int, frame_size: FrameSize = None) -> Tensor:
    """Return random features ``[length, 6]``, or uint8 frames ``[length, clip_len, H, W, 3]``."""
    rng = np.random.default_rng(seed)
    if frame_size is None:
        return torch.tensor(rng.normal(size=(length, sum(_STREAMS)))).float()
    clip = (1, frame_size, frame_size) if isinstance(frame_size, int) else frame_size
    return torch.tensor(rng.integers(256, size=(length, *clip, 3))).byte()


def tiny_batch(
    rows: Sequence[int] = range(4),
    records: Sequence[Record] = RECORDS,
    frame_size: FrameSize = None,
) -> dict[str, Any]:
    """Return a dataloader's batch, for a model's ``data_preprocessor`` or ``test_step``.

    Args:
        rows: Which of the records to take. Record i gets a video of 3 + i clips.
        records: By default, four questions that suit every task.
        frame_size: Give square frames of this size, or clips of ``(clip_len, H, W)``, instead of
            two feature streams 4 and 2 wide.
    """
    samples = [
        VQADataSample(record=records[i], clip_times=[(k / 2, k / 2 + 0.5) for k in range(3 + i)])
        for i in rows
    ]
    return {"inputs": [tiny_video(3 + i, i, frame_size) for i in rows], "data_samples": samples}
