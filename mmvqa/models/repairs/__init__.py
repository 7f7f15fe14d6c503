"""Small cures for a model's faults. Each wraps any model that answers."""

from mmvqa.models.repairs.base import Repair
from mmvqa.models.repairs.confidence import Calibrate, DeclineBelow
from mmvqa.models.repairs.decline import CheckPremise
from mmvqa.models.repairs.options import RemovePrior, Rotations

__all__ = ["Calibrate", "CheckPremise", "DeclineBelow", "RemovePrior", "Repair", "Rotations"]
