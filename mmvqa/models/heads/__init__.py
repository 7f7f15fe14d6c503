"""Answer heads, one per task, and the grounding heads."""

from mmvqa.models.heads.answer import AnswerHead, CountHead, MultipleChoiceHead, OpenEndedHead
from mmvqa.models.heads.grounding import GroundingHead, SparseGroundingHead
from mmvqa.models.heads.selection import Selection

__all__ = [
    "AnswerHead",
    "CountHead",
    "GroundingHead",
    "MultipleChoiceHead",
    "OpenEndedHead",
    "Selection",
    "SparseGroundingHead",
]
