"""Children of mmengine's registries, under the scope ``mmvqa``.

Each imports its components on first use. Importing this module applies the upstream repairs.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine import registry as root
from mmengine.registry import DefaultScope, Registry

from mmvqa.compat.checkpoints import allow_mmengine_checkpoints
from mmvqa.compat.toolboxes import repair_toolboxes

__all__ = [
    "DATASETS",
    "DATA_SAMPLERS",
    "HOOKS",
    "METRICS",
    "MODELS",
    "OPTIM_WRAPPERS",
    "PARAM_SCHEDULERS",
    "RUNNERS",
    "TRANSFORMS",
]

allow_mmengine_checkpoints()
repair_toolboxes()


@contextmanager
def building() -> Iterator[None]:
    """Build under mmvqa's scope, without moving the random state that a caller has seeded."""
    with DefaultScope.overwrite_default_scope("mmvqa"), torch.random.fork_rng(devices=[]):
        yield


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope="mmvqa", locations=[location])


DATASETS = _child(root.DATASETS, "mmvqa.datasets")
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, "mmvqa.datasets")
TRANSFORMS = _child(root.TRANSFORMS, "mmvqa.datasets.transforms")
MODELS = _child(root.MODELS, "mmvqa.models")
METRICS = _child(root.METRICS, "mmvqa.evaluation.metrics")
HOOKS = _child(root.HOOKS, "mmvqa.engine")
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, "mmvqa.engine")
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, "mmvqa.engine")
RUNNERS = _child(root.RUNNERS, "mmvqa.engine")

# mmvqa adds nothing to these, but mmengine warns whenever the current scope lacks a registry.
for _parent in (
    root.EVALUATOR,
    root.FUNCTIONS,
    root.LOG_PROCESSORS,
    root.LOOPS,
    root.MODEL_WRAPPERS,
    root.OPTIM_WRAPPER_CONSTRUCTORS,
    root.OPTIMIZERS,
    root.VISBACKENDS,
    root.VISUALIZERS,
    root.WEIGHT_INITIALIZERS,
):
    _child(_parent, "mmvqa.registry")
