"""The text that a model is given after the frames. Every reader gets its prompts from here."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from mmvqa.errors import UserError

OPEN = "{question} Answer with a single word or phrase."
SCORED = "{question} Answer briefly."
BY_LETTER = "{question}\nAnswer with the option's letter."
_BY_TEXT = "{question}\nAnswer with one option's text."
_SUBTITLES = "This video's subtitles are listed below:"
_FIELD = re.compile(r"\{(question|options)(?::(\W*A\W*?))?\}( *\n?)")


def check_template(template: str) -> str:
    if not isinstance(template, str) or "{question}" not in template:
        raise UserError("A prompt must hold {question}, which stands for the question.")
    return template


def as_template(text: str) -> str:
    """Take a text without ``{question}`` for an instruction that follows the question."""
    return text if "{question}" in text else f"{{question}} {text}".rstrip()


def has_letters(options: Sequence[str]) -> bool:
    return 0 < len(options) <= len(ascii_uppercase)


def letter_template(options: Sequence[str]) -> str:
    """Return the usual template for a question whose options are shown."""
    return BY_LETTER if has_letters(options) else _BY_TEXT


def reply_for(options: Sequence[str], index: int) -> str:
    """Return how that template asks for an option to be named."""
    return ascii_uppercase[index] if has_letters(options) else options[index]


def lists_options(template: str) -> bool:
    return any(field[1] == "options" for field in _FIELD.finditer(template))


def _labelled(options: Sequence[str], first: str | None) -> Sequence[str]:
    if not has_letters(options):
        return options
    labels = ((first or "A.").replace("A", letter) for letter in ascii_uppercase)
    return [f"{label} {text}" for label, text in zip(labels, options, strict=False)]


def fill(template: str, question: str, options: Sequence[str] = ()) -> str:
    """Return a prompt. The options are listed at ``{options}``, or else below the question.

    ``{options:(A)}`` gives the form of their labels.
    """

    def filled(field: re.Match[str]) -> str:
        lines = _labelled(options, field[2])
        if options and not lists_options(template):
            return "\n".join([question, *lines]) + "\n" * (field.end() < len(template))
        text = question if field[1] == "question" else "\n".join(lines)
        return text and text + field[3]

    return _FIELD.sub(filled, template)


def with_subtitles(prompt: str, lines: str) -> str:
    """They come first, so that a video's questions can share them."""
    return f"{_SUBTITLES}\n{lines}\n\n{prompt}" if lines else prompt
