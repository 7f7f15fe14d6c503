"""How a reply refers to an option: by its letter, by words such as "Caption B", or by its text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_uppercase

from mmvqa.io.records import bare_words, normalize_answer

LABEL_WORDS = (
    "option|choice|caption|sentence|statement|description|answer|candidate|alternative|summary"
    "|hypothesis|explanation|claim|response|title"
)
"""What an option may be called before its letter or number, as a regular expression."""

_WORDED_LABEL = re.compile(
    rf"\b(?i:{LABEL_WORDS}) #?(\()?([A-Z]|[b-h]|a(?! \w)|[1-9])(?(1)\))(?![\w'-]|[.:]\d)"
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_ORDINAL_LABEL = re.compile(
    rf"\b[Tt]he ({'|'.join(_ORDINALS)}) (?:option|choice|caption|sentence|description)\b"
)
_BARE = re.compile(r"""[\s"'(\[]*([A-Za-z])[\s"')\].:!]*""")
LABEL = re.compile(
    r"\(([A-Z])\)|\b(?i:option|choice)\s+([A-Z])\b"
    r"|(?<![\w.'])([A-Z])(?:[.)](?=\s|\Z)|(?= (?:or|and) \(?[A-Z][.)]))"
)
"""A label anywhere in a text."""


@lru_cache(maxsize=256)
def plain_text(text: str) -> str:
    """Return a text without case or punctuation."""
    return " ".join(bare_words(normalize_answer(text)))


def place_of(letter: str) -> int:
    """Return the option that a letter stands for, counted from 0."""
    return ord(letter.upper()) - ord("A")


def letter_in(match: re.Match[str]) -> int:
    """Return the option of the first group that matched."""
    return place_of(next(filter(None, match.groups())))


def by_letter(reply: str, options: Sequence[str]) -> int | None:
    """Return the option of a reply that is only a letter."""
    match = _BARE.fullmatch(reply)
    return place if match and (place := place_of(match[1])) < len(options) else None


def by_text(reply: str, options: Sequence[str]) -> int | None:
    """Return the option of a reply that is only its text."""
    for form in (str, normalize_answer, plain_text):
        wanted = form(reply)
        if wanted and (same := [option for option in options if form(option) == wanted]):
            return options.index(same[0]) if len(set(map(normalize_answer, same))) == 1 else None
    return None


def after_its_text(rest: str, place: int, options: Sequence[str]) -> str:
    """Return what follows a label, without the option's text if that comes first."""
    words = plain_text(options[place]).split() if place < len(options) else []
    text = words and re.match(r"\W*+" + r"\W+".join(map(re.escape, words)) + r"\b", rest, re.I)
    return rest[text.end() :] if text else rest


def with_plain_labels(text: str, options: Sequence[str], numbered: bool) -> str:
    """Write "Caption B", "Option 2" and "the second option" as "Option B"."""

    def plain(label: re.Match[str]) -> str:
        mark = label[label.lastindex or 0]
        if mark.isdigit():
            place = int(mark) - 1
            # "Option 2" may mean the one that says "2 times".
            others = (*options[:place], *options[place + 1 :])
            is_other = not numbered and any(mark in plain_text(other).split() for other in others)
        else:
            place = _ORDINALS.index(mark) if mark in _ORDINALS else place_of(mark)
            is_other = place >= max(len(options), place_of("I"))  # As in "the answer I give".
        if is_other or any(label[0].casefold() in option.casefold() for option in options):
            return label[0]
        return f"Option {ascii_uppercase[place]}"

    return _ORDINAL_LABEL.sub(plain, _WORDED_LABEL.sub(plain, text))
