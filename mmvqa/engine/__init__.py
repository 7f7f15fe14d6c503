"""The runner, its hooks, and checkpoints."""

from mmvqa.compat.cpu import CPUAmpOptimWrapper
from mmvqa.engine.checkpoint_hook import VQACheckpointHook
from mmvqa.engine.runner import VQARunner
from mmvqa.registry import OPTIM_WRAPPERS

__all__ = ["CPUAmpOptimWrapper", "VQACheckpointHook", "VQARunner"]

OPTIM_WRAPPERS.register_module(module=CPUAmpOptimWrapper)
