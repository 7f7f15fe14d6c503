"""Options that carry labels, as ``A. a jug`` or ``Caption 1: a jug``, in a list or a question."""

import re
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_uppercase

from mmvqa.io.replies.labels import LABEL_WORDS

_WORDED = re.compile(
    rf"\b((?i:{LABEL_WORDS}))[^\S\n]#?"
    r"(?:\(([A-Z1-9])\)[.:]?|([A-Z1-9])[^\S\n]?[.):](?!\d)|([A-Z1-9]) - )"
)
_LABEL = re.compile(r"(?:\(([A-Z])\)[.:]?|([A-Z])[.):](?![A-Z]\.))\s*")
_FIRST_LABEL = re.compile(r"(?:[?:.][^\S\n]+|\n\s*)(?=A[.):])|(?=\(A\))")
_FIRST_MARKS = [first + end for first in "A1" for end in (".", ")", ":", " :", "\xa0:", " - ")]
_HOW_TO_REPLY = re.compile(r"answer|letter|option|respond|reply|choose|select", re.IGNORECASE)
_HEADINGS = re.compile(r"\AQuestion:\s*|\s*\b(?:Options|Choices|Candidates):\Z")


def _mark(label: re.Match[str]) -> str:
    return label[2] or label[3] or label[4]


def _are_in_order(labels: Sequence[re.Match[str]]) -> bool:
    """Say whether worded labels share their word, and count up from A or from 1."""
    marks = "".join(map(_mark, labels))
    counts_up = ascii_uppercase.startswith(marks) or "123456789".startswith(marks)
    return len(labels) > 1 and counts_up and len({label[1].lower() for label in labels}) == 1


def worded_marks(text: str) -> list[str]:
    """Return the letter or number of each label such as "Option 1:" in a text."""
    return list(map(_mark, _WORDED.finditer(text)))


def without_labels(options: Sequence[str]) -> tuple[str, ...]:
    """Drop the options' labels, if each has its own."""
    if options and _WORDED.match(options[0]):
        labels = list(filter(None, map(_WORDED.match, options)))
        texts = tuple(label.string[label.end() :].strip() for label in labels)
        if len(labels) == len(options) and _are_in_order(labels) and all(texts):
            return texts
    bare = []
    for letter, option in zip(ascii_uppercase, options, strict=False):
        label = _LABEL.match(option)
        if not label or letter not in label.groups() or label.end() == len(option):
            break
        bare.append(option[label.end() :])
    return tuple(bare if len(bare) == len(options) > 1 else options)


def may_hold_options(text: str) -> bool:
    """A quick test, for all of a file's questions at once."""
    return any(map(text.__contains__, _FIRST_MARKS))


def _last_option(text: str) -> tuple[str, list[str]]:
    """Return the last option, and the lines after it that ask. Any on how to reply is dropped."""
    last, *after = list(filter(None, map(str.strip, text.split("\n")))) or [""]
    asked = [line for line in after if "?" in line]
    more = [line for line in after if "?" not in line and not _HOW_TO_REPLY.search(line)]
    return " ".join([last, *more]), asked


def _question(before: str, asked: Sequence[str]) -> str:
    return "\n".join([_HEADINGS.sub("", before.strip()), *asked]).strip()


def _split_worded(text: str) -> tuple[str, tuple[str, ...]]:
    """Split at worded labels. A sentence before or after the list may name some of them too."""
    labels = list(_WORDED.finditer(text))
    starting_lines = list(filter(_starts_line, labels))
    for listed in (starting_lines, labels):
        if _are_in_order(listed):
            options = [text[one.end() : two.start()].strip() for one, two in pairwise(listed)]
            last, asked = _last_option(text[listed[-1].end() :])
            question = _question(text[: listed[0].start()], asked)
            if question and all(options) and last:
                return question, (*options, last)
    return text, ()


def _starts_line(label: re.Match[str]) -> bool:
    before = label.string[max(label.start() - 20, 0) : label.start()]
    return before.rstrip(" \t")[-1:] in ("", "\n")


def split_options(text: str) -> tuple[str, tuple[str, ...]]:
    """Return a question, and the labelled options that follow it, if any do.

    A line after the last option that says how to reply is dropped.
    """
    if not may_hold_options(text):
        return text, ()
    # The last such list, since a passage before the question may have letters of its own.
    for first in reversed(list(_FIRST_LABEL.finditer(text))[-3:]):
        rest, options = text[first.end() :], []
        gap = r"\n\s*" if re.search(r"\n\s*\(?B[.):]", rest) else r"[,;]?\s+"
        for letter in ascii_uppercase[1:]:
            option, *later = re.split(rf"{gap}(?=\({letter}\)|{letter}[.):])", rest, maxsplit=1)
            if not later:
                break
            options.append(option.strip())
            rest = later[0]
        last, *after = filter(None, map(str.strip, rest.split("\n")))
        # A letter was skipped, or the letters are part of a sentence, such as people's initials.
        if any(map(_LABEL.match, after)) or (last.endswith("?") and "\n" not in text):
            continue
        last, asked = _last_option(rest)
        options.append(last)
        question = _question(text[: first.end()], asked)
        if question and (bare := without_labels(options)) != tuple(options):
            return question, bare
    return _split_worded(text)
