"""The text that a model is given after the frames. Every reader gets its prompts from here."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from mmvqa.errors import UserError

OPEN = "{question} Answer with a single word or phrase."
SCORED = "{question} Answer briefly."
_BY_LETTER = "{question}\nAnswer with the option's letter."
_BY_TEXT = "{question}\nAnswer with one option's text."
_FIELD = re.compile(r"\{(question|options)\}( *\n?)")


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
    return _BY_LETTER if has_letters(options) else _BY_TEXT


def reply_for(options: Sequence[str], index: int) -> str:
    """Return how that template asks for an option to be named."""
    return ascii_uppercase[index] if has_letters(options) else options[index]


def fill(template: str, question: str, options: Sequence[str] = ()) -> str:
    """Return a prompt. The options are listed at ``{options}``, or else below the question."""
    if has_letters(options):
        options = [f"{a}. {text}" for a, text in zip(ascii_uppercase, options, strict=False)]
    fields = {"question": question, "options": "\n".join(options)}

    def filled(field: re.Match[str]) -> str:
        if options and "{options}" not in template:
            return "\n".join([question, *options]) + "\n" * (field.end() < len(template))
        return fields[field[1]] and fields[field[1]] + field[2]

    return _FIELD.sub(filled, template)
