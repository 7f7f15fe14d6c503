"""What the commands do, as Python functions. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmvqa.apis.runs import test, train
    from mmvqa.config.loading import load_config
    from mmvqa.config.prepare import prepare_config
    from mmvqa.inference.inferencer import VideoQAInferencer

__all__ = ["VideoQAInferencer", "load_config", "prepare_config", "test", "train"]

_MODULES = {
    "VideoQAInferencer": "inference.inferencer",
    "load_config": "config.loading",
    "prepare_config": "config.prepare",
    "test": "apis.runs",
    "train": "apis.runs",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"mmvqa.{_MODULES[name]}"), name)
