"""The one way to ask a model that replies, be it local, fine-tuned, on a server or a function."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from string import ascii_uppercase
from typing import Any, ClassVar

import torch
from scipy.special import softmax
from torch import nn

from mmvqa.errors import UserError
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.files import files_named_by
from mmvqa.io.journal import Journal
from mmvqa.io.predictions import Prediction, RankedAnswer, with_shares
from mmvqa.io.records import Record, clean_answer
from mmvqa.io.replies.parser import REQUEST_FAILED, read_reply
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.models.pretrained import prompts
from mmvqa.models.pretrained.frames import Frame

_SENTENCE_WORDS = 4


@dataclass(frozen=True, slots=True)
class Question:
    """A question, as a reader gets it.

    Attributes:
        prompt: The whole text to give the model: any subtitles, the question, any options, and
            how to answer.
        text: The question alone.
        options: The options that the prompt shows. There are none if they are to be scored.
        id: The question's id, for messages.
    """

    prompt: str
    text: str
    options: tuple[str, ...] = ()
    id: str = ""


@dataclass
class Reply:
    """What a model wrote.

    Attributes:
        text: Unchanged, with any reasoning.
        ending: ``"stop"`` if it finished, ``"length"`` if it ran out of tokens, or
            ``"content_filter"``. ``"truncated"`` says that it ran out within its answer.
        log_probability: Of the whole reply, if known. It gives the answer's confidence.
        tokens: Their ids, without the one that ended them, if known.
        alternatives: If known, the log-probability of each letter, or of "yes" and "no", where the
            reply has one of them. The repairs use it.
        error: Why there is no reply at all, as when a request failed.
    """

    text: str
    ending: str = "stop"
    log_probability: float | None = None
    tokens: list[int] = field(default_factory=list)
    alternatives: dict[str, float] = field(default_factory=dict)
    error: str | None = None


class Reader(nn.Module, ABC):
    """A model that replies to questions about frames. A new one implements ``generate``.

    Args:
        prompt: An open question's text, in which ``{question}`` stands for it.
        choice_prompt: The same where each option is scored as the reply, and none is shown.
        letter_prompt: The same where the options are shown. By default it asks for a letter.
        choice: One of ``choices``. By default the first.
        max_new_tokens: The most tokens that a reply may have. None leaves that to the reader.

    Attributes:
        choices: How it can answer multiple choice. With ``"letter"``, ``generate`` is shown the
            options. With ``"likelihood"``, ``score`` rates each as the reply.
        takes_prompts: Whether it follows instructions. If not, it gets the bare question.
        sees_order: Whether it can tell which of its frames comes first.
        needs_frames: Whether it gets one black frame where there is none to show.
        batch_size: The most questions in one call.
        parallel: How many calls may run at once, in threads.
    """

    choices: ClassVar[tuple[str, ...]] = ("letter",)
    takes_prompts: ClassVar[bool] = True
    sees_order: ClassVar[bool] = True
    needs_frames: ClassVar[bool] = True
    batch_size: int = 32
    parallel: int = 1

    def __init__(
        self,
        *,
        prompt: str = prompts.OPEN,
        choice_prompt: str = prompts.SCORED,
        letter_prompt: str | None = None,
        choice: str | None = None,
        max_new_tokens: int | None = None,
        **kwargs: Any,
    ) -> None:
        # Before a hub model's weights load, which the next class does.
        if not self.takes_prompts:
            prompt = choice_prompt = "{question}"
        self.prompt, self.choice_prompt = map(prompts.check_template, (prompt, choice_prompt))
        self.letter_prompt = letter_prompt and prompts.check_template(letter_prompt)
        # How an open answer is written down. A fine-tuned model keeps its training answers' form.
        self.spelling: Callable[[str], str] = clean_answer
        self.choice, self.max_new_tokens = choice or self.choices[0], max_new_tokens
        if self.choice not in self.choices:
            ways = " or ".join(self.choices)
            raise UserError(f"{type(self).__name__} chooses by {ways}, not by {self.choice}.")
        if max_new_tokens is not None and max_new_tokens < 1:
            raise UserError(f"max_new_tokens must be at least 1, not {max_new_tokens}.")
        super().__init__(**kwargs)

    @abstractmethod
    def generate(self, frames: Sequence[Frame], questions: Sequence[Question]) -> list[Reply]:
        """Return a reply to each question about these frames, without sampling."""

    def score(
        self,
        frames: Sequence[Frame],
        questions: Sequence[Question],
        options: Sequence[Sequence[str]],
    ) -> list[list[float]]:
        """Return a logit for each option, as its question's reply."""
        raise NotImplementedError(f"{type(self).__name__} must implement `score`.")

    def fingerprint(self) -> Any:
        """Return what its replies depend on besides its settings, as anything that JSON holds.

        Stored answers are reused only while this, the settings and the files that those name stay
        the same. By default it is the class's source file, its torch weights, and the files that
        its arguments name by default. With None, nothing is reused.
        """
        if (code := self._source_files()) is None:
            return None
        tensors = {k: v for k, v in self.state_dict().items() if isinstance(v, torch.Tensor)}
        weights = {
            name: sha256(
                value.cpu().contiguous().flatten().view(torch.uint8).numpy().data
            ).hexdigest()
            for name, value in tensors.items()
        }
        defaults = (p.default for p in inspect.signature(type(self)).parameters.values())
        return [code, weights, list(map(fingerprint, files_named_by(defaults)))]

    def _source_files(self) -> list[str] | None:
        """Return the text of each file, outside mmvqa, that its class is defined in."""
        classes = [kind for kind in type(self).__mro__ if issubclass(kind, Reader)]
        added = [kind for kind in classes if not kind.__module__.startswith("mmvqa.")]
        try:
            return [Path(inspect.getfile(kind)).read_bytes().hex() for kind in added]
        except (OSError, TypeError):  # It was typed at a prompt.
            return None

    def describe(self) -> dict[str, Any]:
        """Return what an audit records of it, besides its config."""
        return {}

    def keep_replies_in(self, journal: Journal) -> None:
        """Offer a place for each reply as it arrives, to a reader whose replies cost money."""

    def escaped(self, text: str) -> str:
        """Return a user's text as the model can read it, or raise a UserError."""
        return text

    def escaped_subtitles(self, text: str) -> str:
        """Do the same for subtitles, which may be far longer than a question."""
        return self.escaped(text)

    def as_text(self, text: str) -> str:
        """Start with a capital, as chat data does. SmolVLM2 answers far worse without one."""
        return self.escaped(text[:1].upper() + text[1:] if self.takes_prompts else text)


def reader_of(model: Any) -> Reader | None:
    """Return the reader that answers for a model, whether it is fine-tuned or not."""
    found = getattr(getattr(model, "backbone", model), "reader", None)
    return found if isinstance(found, Reader) else None  # A backbone may call a layer so.


def is_scored(reader: Reader, record: Record) -> bool:
    return bool(record.options) and reader.choice == "likelihood"


def question_for(
    reader: Reader, record: Record, scored: bool = False, subtitles: str = ""
) -> Question:
    """Return a record's question with its prompt. Options are shown if the reader chooses so."""
    options = (record.options or ()) if reader.choice == "letter" and not scored else ()
    template = reader.choice_prompt if scored else reader.prompt
    if scored and prompts.lists_options(template):
        raise UserError("The prompt lists {options}, which needs --choice letter or rotations.")
    if options:
        template = reader.letter_prompt or prompts.letter_template(options)
    text = reader.as_text(record.question)
    if reader.takes_prompts:
        text = prompts.fill(template, text, list(map(reader.escaped, options)))
        text = prompts.with_subtitles(text, subtitles and reader.escaped_subtitles(subtitles))
    return Question(text, record.question, options, record.id)


def check_question(reader: Reader | None, record: Record) -> None:
    """Raise a UserError if a question or one of its options does not suit the model."""
    if reader is not None:
        question_for(reader, record, is_scored(reader, record))
        for text in (record.question, *(record.options or ())):
            reader.as_text(text)


def _length_allowance(reader: Reader, reply: Reply) -> int:
    """A sentence is always improbable, so its confidence is that of a typical token.

    That is not so for a fine-tuned model, which has learnt its answers whole.
    """
    is_sentence = reader.spelling is clean_answer and len(reply.text.split()) >= _SENTENCE_WORDS
    return max(len(reply.tokens), 1) if is_sentence else 1


def prediction_of(reader: Reader, record: Record, reply: Reply) -> Prediction:
    """Return what a reply answers."""
    if not isinstance(reply, Reply):
        raise UserError(f"{type(reader).__name__}.generate must return a Reply for each question.")
    if reply.error:
        return Prediction(record.id, reply=reply.text, error=f"{REQUEST_FAILED} {reply.error}")
    shown = reader.takes_prompts and reader.choice == "letter"
    lettered = shown and prompts.has_letters(record.options or ())
    record = replace(record, numbered_options=False)  # It was not shown the file's numbers.
    found = read_reply(
        record, reply.text, reply.ending, lettered=lettered, spelling=reader.spelling
    )
    words = ascii_uppercase[: len(record.options)] if record.options else YES_NO
    if not found.error and (lettered or not record.options) and {*words} <= {*reply.alternatives}:
        shares = softmax([reply.alternatives[word] for word in words]).tolist()
        texts, index = record.options or YES_NO, found.prediction_index
        if index is None and found.prediction in texts:
            index = texts.index(found.prediction)
        # Otherwise the word that they were taken at was not the reply's answer.
        if index is not None and index >= 0 and texts[index] and shares[index] > max(shares) / 2:
            return with_shares(found, record, shares, index)
    if reply.log_probability is not None and found.prediction is not None:
        found.confidence = math.exp(reply.log_probability / _length_allowance(reader, reply))
        found.top = [RankedAnswer(answer=found.prediction, confidence=found.confidence)]
    return found
