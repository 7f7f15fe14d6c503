"""Networks that fuse a video with a text. Every method runs on every one."""

from mmvqa.models.backbones.base import Backbone, Fused
from mmvqa.models.backbones.comem import CoMem
from mmvqa.models.backbones.gcn_block import GCNBlock
from mmvqa.models.backbones.hga import HGA

__all__ = ["HGA", "Backbone", "CoMem", "Fused", "GCNBlock"]
