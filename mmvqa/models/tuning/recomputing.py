"""Gradient checkpointing that keeps the cache of keys and values, which transformers' drops."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def _snapshot(cache: Any) -> Any:
    """A cache's layer replaces its tensors as it grows, and never writes into them."""
    other = copy(cache)
    other.layers = list(map(copy, cache.layers))
    return other


def _forward(forward: Callable[..., Any], *args: Any, cache: Any = None, **kwargs: Any) -> Any:
    if not torch.is_grad_enabled():
        return forward(*args, cache=cache, **kwargs)
    if cache is None:
        return checkpoint(partial(forward, **kwargs), *args, use_reentrant=False)
    before, waiting = _snapshot(cache), [cache]

    def run(*args: Any) -> Any:
        """The first run fills the real cache, and the backward pass's a copy of it as it was."""
        return forward(*args, cache=waiting.pop() if waiting else _snapshot(before), **kwargs)

    return checkpoint(run, *args, use_reentrant=False)


def recompute_layers(language_model: nn.Module) -> None:
    """Have each layer keep only its inputs, and run again in the backward pass."""
    from transformers.modeling_layers import GradientCheckpointingLayer

    for layer in language_model.modules():
        if isinstance(layer, GradientCheckpointingLayer):
            layer.forward = partial(_forward, layer.forward)
