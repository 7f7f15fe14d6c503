"""What the readers of Hugging Face models share: their tokens, their replies and their scores."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from string import ascii_uppercase
from typing import Any

import torch
from torch import Tensor, nn

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.io.replies.reasoning import closing_mark, is_mark, without_reasoning
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.messages import quoted
from mmvqa.models.pretrained.adapters import load_adapter
from mmvqa.models.pretrained.decoding import Decoder, Tokens, Watched
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.hub import HubModel
from mmvqa.models.pretrained.reader import Question, Reader, Reply, question_for
from mmvqa.models.pretrained.stored_tower import StoredTower

MAX_TOKENS = 500
"""The most that a question or an option may have. BLIP has 512 positions."""

# The tokens that a reply may have, unless `max_new_tokens` says otherwise.
_FOR_A_WORD, _FOR_AN_OPTION, _FOR_REASONING = 10, 64, 2048
_FRAMES_FOR_A_GPU = 16


class HubReader(Reader, HubModel):
    """Answers any number of questions about the same few frames, which it reads once.

    A question can also be a bare text.

    Args:
        adapter: The LoRA adapters of a fine-tuned model, as ``load_adapter`` takes them.
        **kwargs: The arguments of ``Reader`` and of ``HubModel``.
    """

    length_power: float
    ends: list[int]
    """The tokens that end a reply."""

    def __init__(self, adapter: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.adapter = adapter
        if adapter:
            load_adapter(self.model, self.language_side(), **adapter)
            self.spelling = self.as_answer if adapter.get("trained") else self.spelling
        self._convert()
        special = {*self.tokenizer.get_added_vocab(), *self.tokenizer.all_special_tokens}
        self._special = re.compile("|".join(re.escape(t) for t in special if t[0] in "<[") or "$^")
        self._unshown = {
            number
            for number, token in self.tokenizer.added_tokens_decoder.items()
            if token.special and not is_mark(token.content)
        }

    @cached_property
    def _stored_tower(self) -> StoredTower:
        return StoredTower(self)

    @property
    def _on_gpu(self) -> bool:
        return self.model.device.type != "cpu"

    @property
    def _frames_at_once(self) -> int:
        """For the vision tower. On a CPU, more are no faster."""
        return _FRAMES_FOR_A_GPU if self._on_gpu else 1

    def _look_at(self, frames: Sequence[Frame]) -> None:
        """Be told of several videos' frames, before the questions about each."""

    def fingerprint(self) -> Any:
        """Its settings name its weights, by their revision or their folder."""
        return self._source_files()

    def escaped(self, text: str) -> str:
        """Break up what the tokenizer would take for a control token, such as ``<image>``."""
        if len(self.tokenizer.tokenize(text)) > MAX_TOKENS:
            raise UserError(f"{quoted(text)} is longer than the limit of {MAX_TOKENS} tokens.")
        return self.escaped_subtitles(text)

    def escaped_subtitles(self, text: str) -> str:
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def likelihood(self, log_probability: Any, tokens: int) -> Any:
        """Allow for an option's length, since each further token lowers its probability."""
        return log_probability / max(tokens, 1) ** self.length_power

    def text_of(self, reply: Reply) -> str:
        return self.tidy(self.tokenizer.decode([t for t in reply.tokens if t not in self._unshown]))

    def answer_of(self, reply: Reply) -> str:
        """Return the answer whose ``reply_tokens`` these are."""
        return self.as_answer(self.text_of(reply))

    def as_answer(self, text: str) -> str:
        """Undo what ``reply_tokens`` does to an answer's spelling."""
        return text.strip()

    def tidy(self, text: str) -> str:
        """Undo what the tokenizer does to a text's spelling."""
        return text

    def prompt_tokens(self, question: str | Question, choice: bool) -> list[int]:
        """Return all that the model reads after the frames, for an open question or a choice."""
        return self._prompt_tokens(self._prompt(question, choice))

    def _prompt(self, question: str | Question, scored: bool) -> str:
        if isinstance(question, str):
            question = question_for(self, Record("", "", question), scored)
        return question.prompt

    @abstractmethod
    def language_side(self) -> nn.Module:
        """Return all of the model but its vision tower."""

    @abstractmethod
    def _prompt_tokens(self, prompt: str) -> list[int]: ...

    @abstractmethod
    def reply_tokens(self, text: str, choice: bool) -> list[int]:
        """Return the tokens of an answer to learn, or of an option to score."""

    @abstractmethod
    def _read(self, frames: Sequence[Frame], prompts: list[str], scored: bool) -> Iterator[Decoder]:
        """Yield decoders that have read all these prompts, in their order."""

    @cached_property
    def _reply_start(self) -> str:
        """What the model's template puts between the question and the reply."""
        return ""

    def _spellings(self, *words: str) -> list[int]:
        found = (self.tokenizer.encode(w, add_special_tokens=False) for w in words)
        single = {tokens[0] for tokens in found if len(tokens) == 1}
        return sorted(single - {self.tokenizer.unk_token_id})

    @cached_property
    def _watched(self) -> dict[bool, Watched]:
        """The words whose probabilities a reply keeps, with options shown and without."""
        letters = {letter: self._spellings(letter, f" {letter}") for letter in ascii_uppercase}
        words = {w: self._spellings(w, f" {w}", w.title(), f" {w.title()}") for w in YES_NO}
        return {
            lettered: {word: tokens for word, tokens in table.items() if tokens}
            for lettered, table in ((True, letters), (False, words))
        }

    def replies(self, decoder: Decoder, limit: int, lettered: bool) -> list[Reply]:
        """Return what a decoder writes. A reply that never gets past its reasoning is cut off."""
        replies = decoder.write(self.ends, limit, self._watched[lettered])
        for reply in replies:
            reply.text = self.text_of(reply).strip()
            if closing_mark(self._reply_start + reply.text):
                reply.ending = "length"
            if self._has_reasoned(reply):  # The word that was watched may be in the reasoning.
                reply.alternatives = {}
        return replies

    def likelihoods(self, decoder: Decoder, rows: list[int], options: Sequence[Tokens]) -> Tensor:
        """Return each option's ``likelihood``, as the reply to the prompt of its row."""
        tokens = torch.cat([chosen for _, chosen in decoder.rate(rows, options)])
        parts = tokens.split(list(map(len, options)))
        return torch.stack([self.likelihood(part.sum(), len(part)) for part in parts])

    def generate(self, frames: Sequence[Frame], questions: Sequence[str | Question]) -> list[Reply]:
        """Return the greedy reply to each question. A model that reasons first is given room."""

        lettered = any(getattr(question, "options", ()) for question in questions)

        def write(prompts: list[str], limit: int) -> list[Reply]:
            decoders = self._read(frames, prompts, False)
            return [reply for one in decoders for reply in self.replies(one, limit, lettered)]

        prompts = [self._prompt(question, False) for question in questions]
        if self.max_new_tokens:
            return write(prompts, self.max_new_tokens)
        replies = write(prompts, _FOR_AN_OPTION if lettered else _FOR_A_WORD)
        cut = [row for row, reply in enumerate(replies) if reply.ending != "stop"]
        if rows := [row for row in cut if self._has_reasoned(replies[row])]:
            longer = write([prompts[row] for row in rows], _FOR_REASONING)
            for row, reply in zip(rows, longer, strict=True):
                replies[row] = reply
        return replies

    def _has_reasoned(self, reply: Reply) -> bool:
        return reply.ending == "length" or without_reasoning(reply.text) != reply.text

    def score(
        self,
        frames: Sequence[Frame],
        questions: Sequence[str | Question],
        options: Sequence[Sequence[str]],
    ) -> list[list[float]]:
        """Return each option's ``likelihood`` as its question's answer."""
        prompts = [self._prompt(question, True) for question in questions]
        waiting, scores = iter(options), []
        for decoder in self._read(frames, prompts, True):
            lists = list(islice(waiting, decoder.size))
            rows = [row for row, texts in enumerate(lists) for _ in texts]
            tokens = [self.reply_tokens(text, True) for texts in lists for text in texts]
            found = self.likelihoods(decoder, rows, tokens).split(list(map(len, lists)))
            scores += [part.tolist() for part in found]
        return scores
