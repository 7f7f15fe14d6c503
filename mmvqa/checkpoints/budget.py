"""Building a checkpoint's model, but no larger than its weights could fill."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mmvqa.errors import UserError

_MAKERS = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
# Room for what a checkpoint does not hold, and a price on each tensor, since layers may be tiny.
_SPARE, _LEAST = 50_000_000, 2000


class TensorBudget(TorchFunctionMode):
    """Refuses to make far more values than a checkpoint has."""

    def __init__(self, weights: Mapping[str, Tensor], path: str) -> None:
        super().__init__()
        # Storage, because a tensor of any shape can be a view of one value.
        storages = (value.untyped_storage() for value in weights.values())
        stored = sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
        self.left, self.path = _SPARE + stored, path  # In float32, four times its values.

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        # A pretrained model is laid out on the meta device, and then read from its own file.
        if func in _MAKERS and "meta" not in str(kwargs.get("device")):
            shape = args[0] if args and isinstance(args[0], Sequence) else args
            self.left -= max(prod(kwargs.get("size", shape)), _LEAST)
            if self.left < 0:
                raise UserError(
                    f"{self.path} is damaged: its config is far larger than its weights."
                )
        return func(*args, **kwargs)
