"""Pretrained vision-language models, which answer and find evidence with no training."""

from mmvqa.models.pretrained.blip import BLIPVQA
from mmvqa.models.pretrained.chat import ChatVLM
from mmvqa.models.pretrained.matcher import ImageTextMatcher
from mmvqa.models.pretrained.zero_shot import ZeroShot

__all__ = ["BLIPVQA", "ChatVLM", "ImageTextMatcher", "ZeroShot"]
