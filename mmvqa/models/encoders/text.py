"""The text encoders' interface, and the one that needs no download."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmvqa.io.records import Record
from mmvqa.models.derived import DerivedModule, carry_rows, require_derived
from mmvqa.models.encoders.lost_text import LostText
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

Text = str | tuple[str, str]
"""A question, or a question and one of its options."""

# A Chinese or Japanese character, a run of other letters and digits, or one mark.
_CJK = r"\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_CJK}]|[^\W{_CJK}]+|\S")
_UNKNOWN, _SEPARATOR, _FIRST_WORD = range(3)


class TextEncoder(DerivedModule, ABC):
    """Turns texts into vectors, in two steps: ``tokenize`` on strings, ``forward`` on tensors."""

    out_channels: int

    @abstractmethod
    def tokenize(self, texts: Sequence[Text], device: torch.device) -> Masked:
        """Return the input ``[N, L, ...]`` of ``forward``, on the device."""

    @abstractmethod
    def forward(self, tokens: Masked) -> Masked:
        """Return ``[N, L, out_channels]``."""

    def unread(self, text: Text) -> LostText:
        """Return what ``tokenize`` loses of a text, for the user who wrote it to be told."""
        return LostText()

    @classmethod
    def fill_cache(
        cls, texts: Iterable[Text], settings: Mapping[str, Any], device: torch.device
    ) -> None:
        """Do, ahead of a run, whatever an encoder with these settings can cache."""


def _split(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _word_ids(words: str) -> dict[str, int]:
    return {word: index for index, word in enumerate(words.split(), _FIRST_WORD)}


@MODELS.register_module()
class WordEmbeddings(TextEncoder):
    """A trainable vector for each word of the training questions and options.

    Args:
        words: The known words, joined by spaces. ``prepare_config`` fills them in.
        channels: The width of a vector.
        min_count: Rarer words share one vector, which then serves for unseen words too.
        max_length: Longer questions, and longer options, are cut to this many words.
    """

    derived = ("words",)

    def __init__(
        self,
        words: str | None = None,
        channels: int = 128,
        min_count: int = 2,
        max_length: int = 64,
    ) -> None:
        super().__init__()
        self.ids = _word_ids(require_derived(words, self, "words"))
        self.out_channels, self.max_length = channels, max_length
        self.embedding = nn.Embedding(_FIRST_WORD + len(self.ids), channels)
        nn.init.normal_(self.embedding.weight, std=0.1)

    @classmethod
    def derive(cls, records: Sequence[Record], settings: Mapping[str, Any]) -> dict[str, Any]:
        texts = (text for record in records for text in (record.question, *(record.options or ())))
        counts = Counter(word for text in texts for word in _split(text))
        min_count = settings.get("min_count", 2)
        return {"words": " ".join(sorted(w for w, count in counts.items() if count >= min_count))}

    def inherit(self, weights: dict[str, Tensor], settings: Mapping[str, Any]) -> dict[str, Tensor]:
        rows = [_UNKNOWN, _SEPARATOR, *map(_word_ids(settings["words"]).get, self.ids)]
        name = "embedding.weight"
        return {name: carry_rows(self.embedding.weight, weights[name], rows)}

    def _encode(self, text: Text) -> list[int]:
        if isinstance(text, tuple):
            return [*self._encode(text[0]), _SEPARATOR, *self._encode(text[1])]
        words = _split(text)[: self.max_length]
        return [self.ids.get(word, _UNKNOWN) for word in words] or [_UNKNOWN]

    def unread(self, text: Text) -> LostText:
        if isinstance(text, tuple):
            return self.unread(text[0]) + self.unread(text[1])
        words = _split(text)
        unknown = tuple(word for word in words[: self.max_length] if word not in self.ids)
        rest = " ".join(words[self.max_length :])
        return LostText(unknown, (rest,) if rest else ())

    def tokenize(self, texts: Sequence[Text], device: torch.device) -> Masked:
        return Masked.pad_arrays([np.array(self._encode(text)) for text in texts]).to(device)

    def forward(self, tokens: Masked) -> Masked:
        return Masked(self.embedding(tokens.zeroed()), tokens.mask)
