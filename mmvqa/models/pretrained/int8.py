"""Vision towers whose large matrix products are in 8 bits, for a CPU.

A few channels of a vision transformer are far larger than the rest, and plain rounding to their
scale loses the others. So inputs and weights are first turned by one Hadamard matrix, which leaves
their product as it was and spreads those channels out (Ashkboos et al., NeurIPS 2024). Each token
has its own scale, so nothing is calibrated, and no result depends on its batch.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from mmvqa.devices import discard
from mmvqa.errors import UserError

_FAMILIES = ("blip", "siglip", "smolvlm")  # Those whose released weights it is measured on.
_LEAST_WIDTH = 256  # A narrower tower would gain nothing.
_BLOCK = 64
# Without VNNI instructions, a CPU adds pairs of products in 16 bits. Larger weights would overflow.
_LARGEST_WEIGHT, _LARGEST_INPUT, _ZERO = 63, 127, 128

# The signs of its rows are a bent function's, so that a constant input is spread out too.
_SIGNS = [(-1) ** (row & row >> 3).bit_count() for row in range(_BLOCK)]
_TURN = torch.from_numpy(np.diag(_SIGNS) @ hadamard(_BLOCK)).float() / _BLOCK**0.5
_INPUTS = WeakIdKeyDictionary()  # Attention gives one input to three layers.


def check_family(name: str, config: Any) -> None:
    if config.model_type not in _FAMILIES and hasattr(config, "vision_config"):
        raise UserError(f"--dtype int8 is for BLIP, SigLIP and SmolVLM2, and not for {name}.")


def pays_for(config: Any) -> bool:
    """Say whether int8 is known to make a hub model faster, and no worse."""
    return config.model_type in _FAMILIES and config.vision_config.hidden_size >= _LEAST_WIDTH


def _rounded(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Return ``[N, C]`` turned and in int8, and each row's scale ``[N, 1]``."""
    turned = (rows.reshape(-1, _BLOCK) @ _TURN).view(-1, rows.shape[-1])
    most = torch.maximum(turned.amax(1, keepdim=True), -turned.amin(1, keepdim=True))
    scales = most.clamp_(min=1e-12) / largest
    return turned.mul_(1 / scales).round_().to(torch.int8), scales


def _as_floats(sums: Tensor) -> Tensor:
    """Convert int32 in its own memory, which is still in the CPU's cache."""
    return sums.view(torch.float32).copy_(sums)


def _product_with(weights: Tensor, scales: Tensor) -> Callable[[Tensor], Tensor]:
    """Return what multiplies rows ``[N, C]`` by weights ``[D, C]``, with scales ``[D]``.

    torch's plain product needs VNNI to be fast. The other kernel has to lay the weights out anew,
    which with VNNI would add seconds to a launch. Both give the same sums.
    """
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_vnni_supported():
        return lambda rows: _as_floats(torch._int_mm(rows, weights.T)).mul_(scales)
    zeros, kernels = torch.zeros(len(scales), dtype=torch.long), torch.ops.onednn
    packed = kernels.qlinear_prepack(weights, None), scales, zeros
    after: Any = None, 1.0, 0, torch.float32, "none", [], ""  # No bias, rounding or activation.
    return lambda rows: kernels.qlinear_pointwise(
        rows.view(torch.uint8) ^ _ZERO, 1.0, _ZERO, *packed, *after
    )


class Int8Linear(nn.Module):
    """Stands in for a frozen layer. It converts the weights when it is first used, if ever."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight: Tensor = layer.weight.detach()
        self._bias = torch.zeros(()) if layer.bias is None else layer.bias.detach()

    @cached_property
    def _multiply(self) -> Callable[[Tensor], Tensor]:
        weights, scales = _rounded(self._weight, _LARGEST_WEIGHT)
        discard(self._weight)
        del self._weight
        return _product_with(weights, scales[:, 0])

    def forward(self, states: Tensor) -> Tensor:
        if states not in _INPUTS:
            _INPUTS[states] = _rounded(states, _LARGEST_INPUT)
        values, scales = _INPUTS[states]
        product = self._multiply(values)
        return torch.addcmul(self._bias, product, scales, out=product).view(*states.shape[:-1], -1)


def to_int8(parent: nn.Module, *names: str) -> None:
    """Replace a module's linear layers: those of these names, or else all below it."""
    for name, child in parent.named_children():
        if names and name not in names:
            continue
        if type(child) is nn.Linear and child.in_features % _BLOCK == 0:
            setattr(parent, name, Int8Linear(child))
        elif type(child).__name__ == "GELUTanh":
            # The function that it approximates is within 0.0005, and torch's is far faster.
            setattr(parent, name, nn.GELU())
        elif not hasattr(child, "base_layer"):  # An adapter reads the weights that it wraps.
            to_int8(child)


def convert_tower(model: Any) -> None:
    """Convert a hub model's vision tower. A text encoder has none, and stays as it is."""
    if model.config.model_type in _FAMILIES:
        to_int8(model.base_model.vision_model.encoder)
