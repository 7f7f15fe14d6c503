"""The one shape that every annotation format is read into."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

Span = tuple[float, float]

_ARTICLES = ("a", "an", "the")


@dataclass(slots=True)
class Record:
    """One question about one video.

    Attributes:
        id: The benchmark's own id for the question.
        video: The video's id or file name.
        question: The question's text.
        answer: The answer's text. Hidden test sets have none.
        options: The candidate answers of a multiple-choice question.
        answer_index: The right option, counted from 0.
        type: The question type that accuracy is broken down by.
        spans: Where the evidence is, as ``(start, end)`` in seconds.
        duration: The video's length in seconds, where the annotations give it.
        right_indices: Every right option, where the file gives the answer as a text that several
            options share. ``answer_index`` is then the first of them.
    """

    id: str
    video: str
    question: str
    answer: str | None = None
    options: tuple[str, ...] | None = None
    answer_index: int | None = None
    type: str | None = None
    spans: tuple[Span, ...] | None = None
    duration: float | None = None
    right_indices: tuple[int, ...] | None = None


def normalize_answer(text: str) -> str:
    """Return the form in which answers are compared: case and outer spaces do not count."""
    return unicodedata.normalize("NFC", text.strip().casefold()).replace("\xa0", " ")


def rows_by_video(records: Iterable[Record]) -> dict[str, list[int]]:
    """Return the places of each video's questions. The videos are in the order of their first."""
    rows: dict[str, list[int]] = {}
    for row, record in enumerate(records):
        rows.setdefault(record.video, []).append(row)
    return rows


def _bare_word(word: str) -> str:
    """Strip the punctuation around a word. "t-shirt", "3.5", "-2" and "50%" keep theirs."""
    marks = "".join(c for c in word if unicodedata.category(c)[0] == "P" and c not in "%#")
    bare = word.strip(marks)
    return f"-{bare}" if bare[:1].isdigit() and word.startswith("-") else bare


def clean_answer(text: str) -> str:
    """Return the first line of a reply, without case, articles or punctuation."""
    words = [
        bare
        for word in text.strip().partition("\n")[0].lower().split()
        if (bare := _bare_word(word))
    ]
    return " ".join([word for word in words if word not in _ARTICLES] or words)
