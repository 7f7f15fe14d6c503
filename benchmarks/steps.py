"""Models and batches for timing single steps, with random inputs of the real sizes."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from mmvqa.apis import load_config
from mmvqa.devices import local_device
from mmvqa.io import Record
from mmvqa.models.encoders.text import Text, TextEncoder
from mmvqa.registry import MODELS
from mmvqa.structures import Masked, VQADataSample

NUM_ANSWERS = 1852  # MSVD-QA's


@MODELS.register_module()
class RandomWordFeatures(TextEncoder):
    """768 numbers per word, in place of a frozen encoder's cached output."""

    out_channels = 768

    def tokenize(self, texts: Sequence[Text], device: torch.device) -> Masked:
        return Masked.pad([torch.randn(len(str(text).split()), 768) for text in texts]).to(device)

    def forward(self, tokens: Masked) -> Masked:
        return tokens


def build_model(config: str, video_channels: list[int]) -> Any:
    """Return a shipped config's model, with random weights, on the device."""
    settings = load_config(config).model
    settings.update(video_channels=video_channels)
    settings.text_encoder = {"type": "mmvqa.RandomWordFeatures"}
    settings.head.answers = [str(number) for number in range(NUM_ANSWERS)]
    return MODELS.build(settings).to(local_device())


def make_inputs(
    model: Any, records: Sequence[Record], draw: Callable[[torch.Generator], Tensor]
) -> dict[str, Any]:
    """Return the model's input. Questions about one video get the same ``draw``."""
    seeds = (zlib.crc32(record.video.encode()) for record in records)
    videos = [draw(torch.Generator().manual_seed(seed)) for seed in seeds]
    samples = [VQADataSample(record=record, clip_times=None) for record in records]
    inputs = model.data_preprocessor({"inputs": videos, "data_samples": samples})
    inputs["inputs"].labels.random_(NUM_ANSWERS)
    return inputs


def trainer(model: Any, loss: Callable[[int], Tensor]) -> Callable[[int], None]:
    """Return a function that takes an optimizer step on the loss of a round."""
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)

    def step(number: int) -> None:
        model.train()
        loss(number).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def total_loss(model: Any, inputs: dict[str, Any]) -> Tensor:
    return model.parse_losses(model(**inputs, mode="loss"))[0]
