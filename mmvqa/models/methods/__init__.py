"""Ways to train a backbone. These are the mmengine models."""

from mmvqa.models.methods.confounder import Confounder, SparseIGVConfounder
from mmvqa.models.methods.consistency import Consistency
from mmvqa.models.methods.erm import ERM, Embedded, Output
from mmvqa.models.methods.igv import IGV
from mmvqa.models.methods.igv_sparse import SparseIGV

__all__ = [
    "ERM",
    "IGV",
    "Confounder",
    "Consistency",
    "Embedded",
    "Output",
    "SparseIGV",
    "SparseIGVConfounder",
]
