"""Networks that fuse a video with a text. Every method runs on every one."""

from mmvqa.models.backbones.all_in_one import AllInOne
from mmvqa.models.backbones.base import Backbone, Fused
from mmvqa.models.backbones.comem import CoMem
from mmvqa.models.backbones.gcn_block import GCNBlock
from mmvqa.models.backbones.hga import HGA
from mmvqa.models.backbones.violet import VIOLET
from mmvqa.models.backbones.vit import ViT

__all__ = ["HGA", "VIOLET", "AllInOne", "Backbone", "CoMem", "Fused", "GCNBlock", "ViT"]
