"""The reasoning that some models write before their answer."""

import re

from mmvqa.io.replies.wrappers import without_special_tokens

# A word for reasoning, maybe with its maker's name before it: think, seed:think, thought_process.
_NAME = (
    r"(?:(?!no[_-]|end_)[a-z]{1,16}[:_])?"
    r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|reflection|scratch_?pad|monologue|思考)"
    r"(?:[_ ]process)?"
)
_LEFT, _RIGHT = r"[<◁][|\uff5c]?", r"[|\uff5c]?[>▷]"
_START = rf"(?:begin|start)_(?:of_)?{_NAME}|{_NAME}_(?:begin|start)"
_END = rf"end_(?:of_)?{_NAME}|{_NAME}_end"

# Marks that follow no pattern: each opening one, and what closes it.
_PAIRS = {
    "<|channel|>analysis": "<|end|><|start|>assistant<|channel|>final<|message|>",  # Harmony
    "<|channel>thought": "<channel|>",  # Gemma
    "<unused94>": "<unused95>",  # MedGemma
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
}
# Granite and Apriel announce their answer in words.
_ANNOUNCEMENTS = ("Here is my response:", "[BEGIN FINAL RESPONSE]")
_CHANNEL_TOKENS = ("<|channel|>", "<|message|>", "<|channel>")
# In square brackets, "[Reasoning]" is as often a heading, which nothing closes.
_OPENING = rf"{_LEFT}(?:{_START}|{_NAME}){_RIGHT}|(?-i:\[(?:THINK(?:ING)?|THOUGHT)\])|" + "|".join(
    map(re.escape, _PAIRS)
)
_CLOSING = (
    rf"{_LEFT}(?:/\|?{_NAME}|{_END}){_RIGHT}|\[/{_NAME}\]|<\|channel\|>final(?:<\|message\|>)?|"
    + "|".join(map(re.escape, [*_PAIRS.values(), *_ANNOUNCEMENTS]))
)
# A server that drops harmony's tokens leaves "analysisLet me look.assistantfinalB".
# The first group only saves time: every mark starts so.
_MARK = re.compile(
    rf"(?=[<◁\[]|as|an|he)(?:(?P<closing>{_CLOSING}|assistantfinal)|{_OPENING}"
    r"|(?-i:\Aanalysis(?=[A-Z])))",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(
    r"(?:[.,!?\u2026\u2014-] ?|\n|\b(?:but|no|oh|hmm) )"
    r"(?:(?:wait|actually|correction)(?= ?[^\w\s]| no\b)"
    r"|on second thoughts?|(?:looking|let me (?:look|check)) again|let me reconsider)",
    re.IGNORECASE,
)


def _split(text: str) -> tuple[list[str], str | None]:
    """Return the parts outside the reasoning, and the opening mark of any that is never closed."""
    parts: list[str] = []
    opening, start = None, 0
    for mark in _MARK.finditer(text):
        if mark["closing"]:
            if opening is None:  # The prompt opened it, so all before it is reasoning.
                parts.clear()
            opening, start = None, mark.end()
        elif opening is None:
            parts.append(text[start : mark.start()])
            opening = mark[0]
    return parts if opening else [*parts, text[start:]], opening


def without_reasoning(reply: str) -> str:
    """Return what a reply says outside its reasoning. The opening mark may be in the prompt.

    That is what follows the reasoning, unless the model answered first.
    """
    parts = _split(reply)[0]
    if len(parts) == 1:
        return parts[0]
    filled = [part for part in parts if without_special_tokens(part).strip()]
    tagged = [part for part in filled if "<answer>" in part]
    return (tagged or filled or [""])[-1]


def after_second_thoughts(text: str) -> str:
    """Return what follows the last "Wait," or "Actually," in a text, or else nothing."""
    ends = [thought.end() for thought in _SECOND_THOUGHT.finditer(text)]
    return text[ends[-1] :].lstrip(" ,.:!-\n\u2026\u2014") if ends else ""


def closing_mark(text: str) -> str | None:
    """Return the mark that would end the reasoning, if a text ends inside some."""
    if (opening := _split(text)[1]) is None:
        return None
    if opening == "analysis":
        return "assistantfinal"
    if paired := _PAIRS.get(opening.lower()):
        return paired
    ending, changes = re.subn(
        r"(?i)(?<![a-z])(?:begin|start)(?![a-z])",
        lambda word: "END" if word[0].isupper() else "end",
        opening,
    )
    return ending if changes else re.sub(r"(?=\w)", "/", opening, count=1)


def is_mark(token: str) -> bool:
    """Say whether a tokenizer's special token is part of what opens or closes reasoning."""
    return token in _CHANNEL_TOKENS or _MARK.fullmatch(token) is not None
