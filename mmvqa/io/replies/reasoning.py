"""The reasoning that some models write before their answer."""

import re

_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


def without_reasoning(reply: str) -> str:
    """Return what a reply says outside its reasoning. The opening mark may be in the prompt."""
    return _THINKING.sub("", reply)


def closing_mark(text: str) -> str | None:
    """Return the mark that would end the reasoning, if a text ends inside some."""
    return "</think>" if text.rfind("<think>") > text.rfind("</think>") else None


def is_mark(token: str) -> bool:
    """Say whether a tokenizer's special token is part of what opens or closes reasoning."""
    return token in ("<think>", "</think>")
