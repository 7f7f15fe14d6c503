"""Answer heads, one per task, the grounding heads and the confounder head."""

from mmvqa.models.heads.answer import AnswerHead, CountHead, MultipleChoiceHead, OpenEndedHead
from mmvqa.models.heads.confounder import ConfounderHead
from mmvqa.models.heads.expert import ComplementExpert
from mmvqa.models.heads.grounding import GroundingHead, SparseGroundingHead
from mmvqa.models.heads.matching import MatchingHead
from mmvqa.models.heads.selection import Selection

__all__ = [
    "AnswerHead",
    "ComplementExpert",
    "ConfounderHead",
    "CountHead",
    "GroundingHead",
    "MatchingHead",
    "MultipleChoiceHead",
    "OpenEndedHead",
    "Selection",
    "SparseGroundingHead",
]
