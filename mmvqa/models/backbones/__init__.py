"""Networks that fuse a video with a text. Every method runs on every one."""

from mmvqa.models.backbones.base import Backbone, Fused
from mmvqa.models.backbones.gcn_block import GCNBlock

__all__ = ["Backbone", "Fused", "GCNBlock"]
