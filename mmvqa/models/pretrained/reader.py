"""What a vision-language model must do to answer for ``ZeroShot``."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mmvqa.errors import UserError
from mmvqa.messages import quoted
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.hub import HubModel

MAX_TOKENS = 500
"""The most that a question or an option may have. BLIP has 512 positions."""


@dataclass
class Reply:
    """Generated tokens without the one that ended them, and their summed log-probability."""

    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0


def extend(
    replies: Sequence[Reply], rows: Sequence[int], logits: Any, ends: Sequence[int]
) -> list[int]:
    """Give these rows their likeliest next token, from ``[N, V]``. Return those that go on."""
    values, tokens = (part.tolist() for part in logits.float().log_softmax(-1).max(-1))
    going = []
    for row, value, token in zip(rows, values, tokens, strict=True):
        if token not in ends or not replies[row].tokens:
            replies[row].log_probability += value
        if token not in ends:
            replies[row].tokens.append(token)
            going.append(row)
    return going


class Reader(HubModel, ABC):
    """Answers any number of questions about the same few frames, which it reads once.

    Args:
        max_new_tokens: The most tokens that an answer may have.
        **kwargs: ``name``, ``revision``, ``dtype`` and ``processor``, as for any hub model.
    """

    length_power: float
    ends: list[int]
    """The tokens that end a reply."""

    def __init__(self, max_new_tokens: int = 10, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_new_tokens = max_new_tokens
        special = {*self.tokenizer.get_added_vocab(), *self.tokenizer.all_special_tokens}
        self._special = re.compile("|".join(re.escape(t) for t in special if t[0] in "<[") or "$^")

    def as_text(self, text: str) -> str:
        """Break up what the tokenizer would take for a control token, such as ``<image>``."""
        if len(self.tokenizer.tokenize(text)) > MAX_TOKENS:
            raise UserError(f"{quoted(text)} is longer than the limit of {MAX_TOKENS} tokens.")
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def likelihood(self, log_probability: float, tokens: int) -> float:
        """Allow for an option's length, since each further token lowers its probability."""
        return log_probability / max(tokens, 1) ** self.length_power

    def text_of(self, reply: Reply) -> str:
        return self.tidy(self.tokenizer.decode(reply.tokens, skip_special_tokens=True))

    def answer_of(self, reply: Reply) -> str:
        """Return the answer whose ``reply_tokens`` these are."""
        return self.text_of(reply).strip()

    def tidy(self, text: str) -> str:
        """Undo what the tokenizer does to a text's spelling."""
        return text

    @abstractmethod
    def prompt_tokens(self, question: str, choice: bool) -> list[int]:
        """Return all that the model reads after the frames, for an open question or a choice."""

    @abstractmethod
    def reply_tokens(self, text: str, choice: bool) -> list[int]:
        """Return the tokens of an answer to learn, or of an option to score."""

    @abstractmethod
    def generate(self, frames: Sequence[Frame], questions: Sequence[str]) -> list[Reply]:
        """Return the greedy answer to each question."""

    @abstractmethod
    def score(
        self, frames: Sequence[Frame], questions: Sequence[str], options: Sequence[Sequence[str]]
    ) -> list[list[float]]:
        """Return each option's ``likelihood`` as its question's answer."""
