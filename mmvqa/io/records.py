"""The one shape that every annotation format is read into."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache

Span = tuple[float, float]

MAX_OPTIONS = 200
"""A batch is padded to its question with the most."""

AVERAGES = ("questions", "tasks", "pairs")

_ARTICLES = ("a", "an", "the")
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBERS = _UNITS.split()
_NUMBERS += [f"{ten}-{unit}".removesuffix("-zero") for ten in _TENS for unit in _NUMBERS[:10]]
_TENS_AND_UNITS = re.compile(rf"\b({'|'.join(_TENS)}) ({'|'.join(_NUMBERS[1:10])})\b")
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS)}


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
        window: The part of the video that the question is about, in seconds. Only it is read.
        numbered_options: Whether the file's question showed its options as "Option 1" and so on,
            so that the reply "2" names the second.
        subtitle_file: The name of the video's subtitles, where the annotations give it.
        subtitle_offset: The second of those subtitles at which the video starts.
        task: The task of its benchmark that the question belongs to.
        pair: What it shares with the questions that must be right together with it.
        average: What its benchmark's official figure is a mean over: one of ``AVERAGES``.
        aliases: What else a file of predictions may know it by: its ``idx``, and its ``place``
            in its file if rows were left out.
        source: What its video shares with the copies or other cuts of the same footage.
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
    window: Span | None = None
    numbered_options: bool = field(default=False, compare=False, repr=False)
    subtitle_file: str | None = field(default=None, compare=False, repr=False)
    subtitle_offset: float = field(default=0.0, compare=False, repr=False)
    task: str | None = field(default=None, compare=False, repr=False)
    pair: str | None = field(default=None, compare=False, repr=False)
    average: str = field(default="questions", compare=False, repr=False)
    aliases: Mapping[str, str] | None = field(default=None, compare=False, repr=False)
    source: str | None = field(default=None, compare=False, repr=False)


_WRITTEN_FIELDS = [column.name for column in fields(Record) if column.compare]


def record_line(record: Record) -> str:
    """Return a record as a line of JSON, which the annotation reader reads back."""
    names = _WRITTEN_FIELDS
    if record.subtitle_file:
        names = [*names, "subtitle_file", "subtitle_offset"]
    if record.task or record.pair:
        names = [*names, "task", "pair", "average"]
    pairs = [*((name, getattr(record, name)) for name in names), ("source_video", record.source)]
    return json.dumps({name: value for name, value in pairs if value is not None})


def normalize_answer(text: str) -> str:
    """Return a text in a form in which case and outer spaces do not count."""
    return unicodedata.normalize("NFC", text.strip().casefold()).replace("\xa0", " ")


def rows_by_video(records: Iterable[Record]) -> dict[str, list[int]]:
    """Return the places of each video's questions. The videos are in the order of their first."""
    rows: dict[str, list[int]] = {}
    for row, record in enumerate(records):
        rows.setdefault(record.video, []).append(row)
    return rows


Windows = Mapping[str, Collection[Span | None]]
"""The parts of each video that are asked about. None is the whole of it."""


def windows_of(records: Iterable[Record]) -> Windows:
    """Return the parts that are asked about, of those videos that have a window."""
    windows: dict[str, dict[Span | None, None]] = {}
    for record in records:
        windows.setdefault(record.video, {})[record.window] = None
    return {video: parts for video, parts in windows.items() if any(parts)}


def _bare_word(word: str) -> str:
    """Strip the punctuation around a word. "t-shirt", "3.5", "-2" and "50%" keep theirs."""
    marks = "".join(c for c in set(word) if unicodedata.category(c)[0] == "P" and c not in "%#")
    bare = word.strip(marks)
    return f"-{bare}" if bare[:1].isdigit() and word.startswith("-") else bare


def bare_words(text: str) -> list[str]:
    words = (word if word.isalnum() else _bare_word(word) for word in text.split())
    return list(filter(None, words))


def question_group(record: Record) -> str:
    """Return a question's type or, without one, its first two words."""
    return record.type or " ".join(bare_words(record.question.casefold())[:2])


def clean_answer(text: str) -> str:
    """Return the first line of a reply, without case, articles or punctuation."""
    words = bare_words(text.strip().partition("\n")[0].lower())
    return " ".join([word for word in words if word not in _ARTICLES] or words)


@lru_cache(maxsize=1 << 16)
def scored_answer(text: str) -> str:
    """Return the form in which open answers are scored: "A man." is "man"."""
    exact = " ".join(normalize_answer(text).split())
    return clean_answer(exact) or exact


@lru_cache(maxsize=1 << 16)
def canonical_answer(text: str) -> str:
    """Return what an answer's spellings share: "A man." is "man", and "two" is "2"."""
    exact = " ".join(normalize_answer(text).split())
    words = _TENS_AND_UNITS.sub(r"\1-\2", clean_answer(exact)).split()
    return " ".join(_DIGITS.get(word, word) for word in words) or exact
