"""A model's parameters, and the operations of one answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from mmengine import Config
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mmvqa.config.example import example_for
from mmvqa.config.prepare import completed
from mmvqa.config.pretrained import is_zero_shot
from mmvqa.errors import explained
from mmvqa.registry import MODELS, building

Result = TypeVar("Result")
_GENERATES = "FLOPs are not counted for a pretrained model, whose work depends on its reply."
_COUNTED = "FLOPs are those of matrix products and convolutions, at two for each multiply-add."
_CACHED = "Feature extractors and a frozen text encoder are left out, since a run caches them."


@dataclass(frozen=True)
class Complexity:
    """What a model costs. The three tables each end in a ``total``.

    Attributes:
        parameters: How many each part of the model has.
        trained: How many of those are not frozen.
        flops: The operations in each stage of one answer. Empty if the model generates it.
        notes: What was counted, and on which input.
    """

    parameters: dict[str, int]
    trained: dict[str, int]
    flops: dict[str, int]
    notes: list[str]


def count_flops(compute: Callable[[], Result]) -> tuple[Result, int]:
    """Return a computation's result and its FLOPs.

    torch's counter misses a CPU's fused attention and LSTMs, so those are turned off. Gradients
    are on, or else mmvqa's own layers would skip work by what the input holds.
    """
    mkldnn: Any = torch.backends.mkldnn
    fused_rnns, mkldnn.enabled = mkldnn.enabled, False
    try:
        with sdpa_kernel(SDPBackend.MATH), torch.enable_grad(), FlopCounterMode(display=False) as n:
            return compute(), n.get_total_flops()
    finally:
        mkldnn.enabled = fused_rnns


def _totalled(counts: dict[str, int]) -> dict[str, int]:
    return counts | {"total": sum(counts.values())}


def _by_part(model: nn.Module, parameters: Iterable[nn.Parameter]) -> dict[str, int]:
    wanted, counts = set(parameters), dict[str, int]()
    for name, parameter in model.named_parameters():
        part = name.partition(".")[0]
        counts[part] = counts.get(part, 0) + parameter.numel() * (parameter in wanted)
    return _totalled(counts)


def _answer(model: Any, item: dict[str, Any]) -> tuple[dict[str, int], str]:
    """Return the FLOPs of each stage of answering a pipeline's item, and that input's sizes."""
    batch = model.data_preprocessor({key: [value] for key, value in item.items()})["inputs"]
    embedded, both = count_flops(lambda: model.embed(batch))
    flops = {"video embedding": count_flops(lambda: model.embed_video(batch.video))[1]}
    flops["text embedding"] = both - flops["video embedding"]
    flops["fusion and answer"] = count_flops(lambda: model.infer(batch, embedded))[1]
    texts, tokens = embedded.text.mask.shape
    text = f"{texts} texts of up to {tokens}" if texts > 1 else f"a text of {tokens}"
    sizes = f"The input is a video of shape {list(item['inputs'].shape)}, and {text} tokens."
    return _totalled(flops), sizes


def complexity(cfg: Config, need_data: bool) -> Complexity:
    """Count a config's model. Unless ``need_data``, a missing dataset gets a stand-in."""
    cfg = completed(cfg)
    with building():
        example = None if is_zero_shot(cfg) else example_for(cfg, need_data)
        with explained("The config's model"):
            model = MODELS.build(cfg.model).eval()
    parameters = _by_part(model, model.parameters())
    trained = _by_part(model, (weight for weight in model.parameters() if weight.requires_grad))
    if example is None:
        return Complexity(parameters, trained, {}, [_GENERATES])
    if model.head.is_pretrained:
        return Complexity(parameters, trained, {}, [_GENERATES, _CACHED])
    item, origin = example
    flops, sizes = _answer(model, item)
    return Complexity(parameters, trained, flops, [sizes, origin, _CACHED, _COUNTED])
