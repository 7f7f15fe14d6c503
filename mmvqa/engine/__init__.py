"""The runner and its hooks."""

from mmvqa.compat.cpu import CPUAmpOptimWrapper
from mmvqa.engine.hooks.checkpoint import VQACheckpointHook
from mmvqa.engine.hooks.confounder import ConfounderDropoutHook
from mmvqa.engine.hooks.evidence import EvidenceHook
from mmvqa.engine.hooks.finite import FiniteLossHook
from mmvqa.engine.hooks.grounding import GroundingScheduleHook
from mmvqa.engine.hooks.progress import TrainingProgressHook
from mmvqa.engine.runner import VQARunner
from mmvqa.engine.scheduler import WarmupCosineLR
from mmvqa.registry import OPTIM_WRAPPERS

__all__ = [
    "CPUAmpOptimWrapper",
    "ConfounderDropoutHook",
    "EvidenceHook",
    "FiniteLossHook",
    "GroundingScheduleHook",
    "TrainingProgressHook",
    "VQACheckpointHook",
    "VQARunner",
    "WarmupCosineLR",
]

OPTIM_WRAPPERS.register_module(module=CPUAmpOptimWrapper)
