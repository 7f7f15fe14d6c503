"""Small cures for a model's faults. Each wraps any model that answers."""

from mmvqa.models.repairs.confidence import Calibrate, DeclineBelow
from mmvqa.models.repairs.decline import CheckPremise
from mmvqa.models.repairs.options import AddLikelihood, RemovePrior, Rotations

__all__ = ["AddLikelihood", "Calibrate", "CheckPremise", "DeclineBelow", "RemovePrior", "Rotations"]
