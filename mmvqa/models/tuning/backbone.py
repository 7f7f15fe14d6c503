"""What the pretrained backbones share: a frozen model, its adapters, and its replies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.models.backbones import Backbone, Fused
from mmvqa.models.encoders.pretrained import weights_hash
from mmvqa.models.pretrained.adapters import add_adapters, check_base, hash_in, lora_config
from mmvqa.models.pretrained.decoding import Decoder
from mmvqa.models.pretrained.hub_reader import HubReader
from mmvqa.models.tuning.prompts import PromptEncoder, Prompts, ReplyPreprocessor
from mmvqa.structures import Masked


@dataclass(frozen=True, slots=True)
class Reading(Fused):
    """N questions, read with their videos by a model that can go on to reply.

    Attributes:
        decoder: What goes on from them.
        backbone: The model.
        prompts: The batch's B questions. N is a multiple of B, for versions of their videos.
    """

    decoder: Decoder
    backbone: "TunedBackbone"
    prompts: Prompts | None = None


def packed(values: Tensor, kept: Tensor) -> Masked:
    """Move the ``kept`` ``[N, T]`` of items ``[N, T, ...]`` to the front, and cut off the rest."""
    if kept.all():
        return Masked(values, kept)
    order = (~kept).byte().argsort(dim=1, stable=True)[:, : max(int(kept.sum(1).max()), 1)]
    rows = torch.arange(len(kept), device=kept.device).unsqueeze(1)
    moved = Masked(values[rows, order], kept[rows, order])
    return moved.holding(moved.zeroed())


def _leave_frozen_out(module: nn.Module, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    for name in _frozen(module, prefix):
        state.pop(name, None)


def _put_frozen_back(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state.update(_frozen(module, prefix))


def _frozen(module: nn.Module, prefix: str) -> dict[str, Tensor]:
    """Return the part of a backbone's state dict that the pretrained model gives."""
    state = module.get_submodule("reader").state_dict(prefix=f"{prefix}reader.", keep_vars=True)
    return {name: value for name, value in state.items() if not value.requires_grad}


class TunedBackbone(Backbone, ABC):
    """A pretrained model without its vision tower, whose outputs are the clip features.

    Only LoRA's adapters (Hu et al., ICLR 2022) learn, and only they are in the state dict, with
    a hash of the other weights. It starts as the pretrained model.

    Args:
        video_channels: The width of the tower's features.
        name: The model's name on the hub, or its folder.
        revision: A commit, branch or tag. ``prepare_config`` fills in the commit.
        rank: The adapters' rank.
        alpha: They are scaled by this over the rank.
        max_new_tokens: The most tokens that a reply may have.
        **kwargs: A chat model's prompts and its ``choice``, as for ``Reader``.
    """

    reader_class: ClassVar[type[HubReader]]
    adapted: ClassVar[str]
    """A pattern for the names of the layers that get adapters."""
    reader_settings: ClassVar[Set[str]] = {"prompt", "choice_prompt", "letter_prompt", "choice"}

    def __init__(
        self,
        video_channels: Sequence[int],
        name: str,
        revision: str | None = None,
        rank: int = 8,
        alpha: int = 16,
        max_new_tokens: int = 32,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        if unknown := kwargs.keys() - self.reader_settings:  # The tower would not get them.
            raise TypeError(f"{type(self).__name__} has no setting {', '.join(sorted(unknown))}")
        kwargs |= {"name": name, "revision": revision, "max_new_tokens": max_new_tokens}
        reader = self.reader_class(**kwargs)
        reader.spelling = reader.as_answer
        self.reader: Any = reader
        self.clip_channels = self.drop_tower()
        self.word_channels = self.out_channels = self.embedding().embedding_dim
        self.tokens_per_clip, rest = divmod(sum(video_channels), self.clip_channels)
        if rest or len(video_channels) != 1:
            raise UserError(
                f"{name} reads its own vision tower's outputs, not features of widths "
                f"{list(video_channels)}. Take `features` from a config such as erm_blip_custom."
            )
        self.weights_hash = weights_hash(reader.language_side())
        add_adapters(reader.model, lora_config(rank, alpha, self.adapted))
        self.register_state_dict_post_hook(_leave_frozen_out)
        self.register_load_state_dict_pre_hook(_put_frozen_back)

    @classmethod
    def with_defaults(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return a config of this class, with the arguments that it leaves out."""
        found = (p for kind in (TunedBackbone, cls) for p in signature(kind).parameters.values())
        defaults = {p.name: p.default for p in found if p.default is not p.empty}
        return {"dtype": "float32", **defaults, **settings}

    @abstractmethod
    def drop_tower(self) -> int:
        """Free the vision tower, and return the width of the tokens that it gives."""

    @abstractmethod
    def embedding(self) -> nn.Embedding:
        """Return the questions' word embeddings."""

    @abstractmethod
    def token_logits(self, states: Tensor) -> Tensor:
        """Map the decoder's states ``[..., D]`` to logits over the tokenizer's vocabulary."""

    @abstractmethod
    def fuse(self, clips: Masked, weights: Tensor, text: Masked) -> Reading: ...

    def get_extra_state(self) -> Tensor:
        return torch.tensor(list(self.weights_hash.encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        check_base(self.reader.name, self.weights_hash, hash_in(state))

    def text_parts(self, head: Any, settings: Mapping[str, Any]) -> tuple[Any, Any]:
        if not head.is_pretrained:
            raise UserError('A pretrained backbone writes its answers. Set model.head.type="auto".')
        if head.reads_options and self.reader.choice == "letter":
            raise UserError('A model that is shown its options needs model.head.type="auto".')
        encoder = PromptEncoder(self.reader, self.embedding(), head.reads_options)
        return encoder, ReplyPreprocessor(self.reader, encoder, **settings)

    def embed_video(self, video: Tensor) -> Tensor:
        return self.require_features(video).float().unflatten(2, (-1, self.clip_channels))

    def embed_text(self, text: Masked) -> Masked:
        return text

    def fuse_versions(
        self, videos: Sequence[Masked], weights: Sequence[Tensor], text: Masked
    ) -> Fused:
        if len(videos) == 1 and len(text.mask) == len(weights[0]):  # Spare a copy of the clips.
            reading: Any = self.fuse(videos[0], weights[0], text)
        else:
            reading = super().fuse_versions(videos, weights, text)
        return replace(reading, prompts=text)
