"""What the commands do, as Python functions. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmvqa.apis.auditing import audit
    from mmvqa.apis.evaluating import evaluate
    from mmvqa.apis.finding import find
    from mmvqa.apis.repairing import repair
    from mmvqa.apis.runs import prepare_config, test, train
    from mmvqa.config.loading import load_config
    from mmvqa.inference.inferencer import VideoQAInferencer

__all__ = [
    "VideoQAInferencer",
    "audit",
    "evaluate",
    "find",
    "load_config",
    "prepare_config",
    "repair",
    "test",
    "train",
]
_ELSEWHERE = {
    "VideoQAInferencer": "inference.inferencer",
    "audit": "apis.auditing",
    "evaluate": "apis.evaluating",
    "find": "apis.finding",
    "repair": "apis.repairing",
    "load_config": "config.loading",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"mmvqa.{_ELSEWHERE.get(name, 'apis.runs')}"), name)
