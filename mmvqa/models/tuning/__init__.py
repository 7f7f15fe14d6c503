"""Pretrained vision-language models as backbones, which every method can fine-tune with LoRA."""

from mmvqa.models.tuning.blip import TunedBLIP
from mmvqa.models.tuning.chat import TunedChat
from mmvqa.models.tuning.extractors import MatcherExtractor, VisionTower
from mmvqa.models.tuning.heads import ReplyChoiceHead, ReplyHead

__all__ = [
    "MatcherExtractor",
    "ReplyChoiceHead",
    "ReplyHead",
    "TunedBLIP",
    "TunedChat",
    "VisionTower",
]
