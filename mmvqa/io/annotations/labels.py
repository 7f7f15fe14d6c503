"""Options that carry their letters: ``A. a jug``, in a list or inside the question."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

_LABEL = re.compile(r"(?:\(([A-Z])\)[.:]?|([A-Z])[.):](?![A-Z]\.))\s*")
_FIRST_LABEL = re.compile(r"(?:[?:.][^\S\n]+|\n\s*)(?=A[.):])|(?=\(A\))")
_HOW_TO_REPLY = re.compile(r"answer|letter|option|respond|reply|choose|select", re.IGNORECASE)
_HEADINGS = re.compile(r"\AQuestion:\s*|\s*\b(?:Options|Choices|Candidates):\Z")


def without_labels(options: Sequence[str]) -> tuple[str, ...]:
    """Drop the options' letters, if each has its own."""
    bare = []
    for letter, option in zip(ascii_uppercase, options, strict=False):
        label = _LABEL.match(option)
        if not label or letter not in label.groups() or label.end() == len(option):
            break
        bare.append(option[label.end() :])
    return tuple(bare if len(bare) == len(options) > 1 else options)


def may_hold_options(text: str) -> bool:
    """A quick test, for all of a file's questions at once."""
    return "A." in text or "A)" in text or "A:" in text


def split_options(text: str) -> tuple[str, tuple[str, ...]]:
    """Return a question, and the lettered options that follow it, if any do.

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
        asked = [line for line in after if "?" in line]
        more = [line for line in after if "?" not in line and not _HOW_TO_REPLY.search(line)]
        options.append(" ".join([last, *more]))
        question = "\n".join([_HEADINGS.sub("", text[: first.end()].strip()), *asked]).strip()
        if question and (bare := without_labels(options)) != tuple(options):
            return question, bare
    return text, ()
