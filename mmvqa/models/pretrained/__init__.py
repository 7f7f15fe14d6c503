"""Models that reply to questions about frames, and find evidence, with no training."""

from mmvqa.models.pretrained.blip import BLIPVQA
from mmvqa.models.pretrained.chat import ChatVLM
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.function import FunctionReader
from mmvqa.models.pretrained.matcher import ImageTextMatcher
from mmvqa.models.pretrained.reader import Question, Reader, Reply
from mmvqa.models.pretrained.server import ServerReader
from mmvqa.models.pretrained.zero_shot import ZeroShot

__all__ = [
    "BLIPVQA",
    "ChatVLM",
    "Frame",
    "FunctionReader",
    "ImageTextMatcher",
    "Question",
    "Reader",
    "Reply",
    "ServerReader",
    "ZeroShot",
]
