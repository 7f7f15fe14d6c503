"""The contract that a ``Reader`` keeps."""

import json
import math
from collections.abc import Sequence

import numpy as np

from mmvqa.io.records import Record
from mmvqa.models.pretrained import Frame, Question, Reader, Reply
from mmvqa.models.pretrained.reader import question_for
from mmvqa.testing.verdict import require

_ENDINGS = ("stop", "length", "truncated", "content_filter")
_TEXTS = ("who is there?", "what color is the wall behind the man who is cooking?", "où? <image>")
_OPTIONS = (("red", "a blue one"), ("one", "two", "none of them"), ("oui", "non"))


def _frames(count: int, seed: int = 0, size: tuple[int, int] = (48, 64)) -> list[Frame]:
    pixels = np.random.default_rng(seed).integers(256, size=(count, *size, 3), dtype=np.uint8)
    return [Frame.of(frame, 0.5 + place) for place, frame in enumerate(pixels)]


def _questions(reader: Reader, options: bool = False, scored: bool = False) -> list[Question]:
    records = (
        Record(str(row), "", text, options=_OPTIONS[row] if options else None)
        for row, text in enumerate(_TEXTS)
    )
    return [question_for(reader, record, scored) for record in records]


def _texts(reader: Reader, frames: Sequence[Frame], questions: Sequence[Question]) -> list[str]:
    """Return the replies to calls of the reader's batch size, if they have the right form."""
    texts = []
    for start in range(0, len(questions), reader.batch_size):
        part = questions[start : start + reader.batch_size]
        replies = reader.generate(frames, part)
        is_list = isinstance(replies, list) and len(replies) == len(part)
        require(is_list, "`generate` returns a list with one reply for each question.")
        for reply in replies:
            is_text = isinstance(reply, Reply) and isinstance(reply.text, str)
            require(is_text, "each reply is a `Reply` whose `text` is a str.")
            require(reply.error is None, f"it answers a plain question, but: {reply.error}")
            require(reply.ending in _ENDINGS, f"a reply's `ending` is one of {_ENDINGS}.")
            require((reply.log_probability or 0) <= 0, "a `log_probability` is at most 0.")
            texts.append(reply.text)
    return texts


def it_declares_what_it_can_do(reader: Reader) -> None:
    known = bool(reader.choices) and set(reader.choices) <= {"letter", "likelihood"}
    require(known, '`choices` is a tuple of "letter", "likelihood" or both.')
    can_score = type(reader).score is not Reader.score
    require(can_score or "likelihood" not in reader.choices, "to choose by likelihood, it scores.")
    require(min(reader.batch_size, reader.parallel) >= 1, "`batch_size` and `parallel` are counts.")


def it_reads_any_frames_and_leaves_them_alone(reader: Reader) -> None:
    cases = [_frames(1), _frames(5, size=(64, 36)), [] if not reader.needs_frames else _frames(2)]
    for frames in cases:
        before = [frame.pixels.copy() for frame in frames]
        _texts(reader, frames, _questions(reader)[:1])
        same = all(map(np.array_equal, before, (frame.pixels for frame in frames)))
        require(same, "it does not change the frames, which other questions share.")


def a_reply_depends_on_its_frames_and_its_question_alone(reader: Reader) -> None:
    for options in (False, True) if reader.choice == "letter" else (False,):
        frames, questions = _frames(2), _questions(reader, options)
        first = _texts(reader, frames, questions)
        _texts(reader, _frames(2, seed=1), questions)
        again = _texts(reader, frames, questions)
        require(again == first, "the same call gives the same replies: it does not sample.")
        alone = [_texts(reader, frames, [question])[0] for question in questions]
        require(alone == first, "a reply does not depend on the other questions of its call.")


def a_score_depends_on_its_option_alone(reader: Reader) -> None:
    if "likelihood" not in reader.choices:
        return
    frames, questions = _frames(2), _questions(reader, True, True)[: reader.batch_size]
    options = _OPTIONS[: len(questions)]
    together = [list(map(float, scores)) for scores in reader.score(frames, questions, options)]
    fits = list(map(len, together)) == list(map(len, options))
    require(fits, "`score` returns a list for each question, with a number for each option.")
    for question, texts, scores in zip(questions, options, together, strict=True):
        require(all(map(math.isfinite, scores)), "every score is finite.")
        (alone,) = reader.score(frames, [question], [texts[::-1]])
        same = np.allclose(scores, [*map(float, alone)][::-1], rtol=1e-3, atol=1e-3)
        require(same, "a score depends on neither the options' order nor the other questions.")


def its_fingerprint_outlasts_its_use(reader: Reader) -> None:
    before = json.dumps(reader.fingerprint(), default=str)
    _texts(reader, _frames(1), _questions(reader)[:1])
    after = json.dumps(reader.fingerprint(), default=str)
    require(after == before, "answering does not change its `fingerprint`.")


RULES = (
    it_reads_any_frames_and_leaves_them_alone,
    a_reply_depends_on_its_frames_and_its_question_alone,
    a_score_depends_on_its_option_alone,
    its_fingerprint_outlasts_its_use,
)
