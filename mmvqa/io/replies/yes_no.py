"""Whether a reply says yes or no. One that says neither, or both, is never guessed at."""

import re

from mmvqa.io.records import bare_words

YES_NO = ("yes", "no")

_WH_QUESTION = re.compile(r"\W*(?:who|whom|whose|what|which|where|when|why|how)\b", re.IGNORECASE)
_SECOND_CLAUSE = re.compile(r"[,:;.?-]\s+\S|\byes\b", re.IGNORECASE)
# "No, it is not" and "no it is not" say no. "No one", "no-one" and "No. 5" do not.
_VERDICT = (
    r"""["'(\[]?(yes|no)["')\]]?(?=[ \t]*+(?:\Z|[\n,;:!(\u2013\u2014\uff0c\u3002]|\.(?! ?\d))| - """
    r"| (?:the|an?|it|its|he|she|they|there|this|that|i|we|his|her|their|because|since|as|not)\b)"
)
_LEADING = re.compile(rf"{_VERDICT}|(yes)\b", re.IGNORECASE)
_LATER = re.compile(
    r"""(?:[.,:!?]\s|\n|\?"? is |\b(?:so|therefore|thus|hence|say|think|answer(?: is)?) )"""
    + _VERDICT,
    re.IGNORECASE,
)
_BOTH = re.compile(
    r"\b(?:yes|no)(?!, and)\W{0,3}(?:/|\b(?:and|n?or)\b)\W{0,3}(?:yes|no)\b", re.IGNORECASE
)
_UNSURE = re.compile(
    r"\b(?:cannot|can't|unable to|(?:impossible|not possible|hard|difficult) to) (?:be )?"
    r"(?:tell|say|determine|answer|confirm|know)|\bnot (?:sure|certain)\b|\bunclear\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!;](?:\s|\Z)|\n")
_SETTING = re.compile(r"\b(?:in|based on|according to|from) (?:the|this) (?:video|clip)\b")
_AUXILIARIES = {"is", "are", "was", "were", "do", "does", "did", "has", "have", "had", "can"}
_LEFT_OUT = {"a", "an", "the", "not", "indeed", *_AUXILIARIES}


def may_be_yes_or_no(question: str) -> bool:
    """Only a lone who, what or how question cannot be: "What is this? Is it a dog?" can."""
    return not _WH_QUESTION.match(question) or bool(_SECOND_CLAUSE.search(question))


def _words(sentence: str) -> list[str]:
    return bare_words(_SETTING.sub("", sentence.casefold()).replace("n't", " not"))


def _content(words: list[str]) -> list[str]:
    """Return what "Does it open?" and "It opens" have in common."""
    return [word.removesuffix("s").removesuffix("e") for word in words if word not in _LEFT_OUT]


def _by_restating(question: str, reply: str) -> str | None:
    """Read a reply that starts with the question, word for word, as a statement or its denial."""
    asked = _words(question.partition("?")[0])
    if not asked or asked[0] not in _AUXILIARIES or not {"or", "not"}.isdisjoint(asked):
        return None
    first = _SENTENCE_END.split(reply, maxsplit=1)[0]
    said = _words(first)
    if (
        "?" in first
        or len(said) < 3
        or said[0] in _AUXILIARIES
        or _content(said) != _content(asked)
    ):
        return None
    return "no" if "not" in said else "yes"


def yes_or_no(reply: str, question: str = "") -> str | None:
    """Return "yes" or "no", if a reply without markup says one of them.

    The first of these decides: its first word; the word set apart later on, as in "It stays shut,
    so no"; a first sentence that repeats the question, with or without "not".
    """
    reply = reply.replace("\u2019", "'")
    if leading := _LEADING.match(reply):
        word = leading.lastindex or 0
        # "No, I cannot tell" declines to answer.
        declines = _UNSURE.match(reply[leading.end() :].lstrip(",. ").removeprefix("I "))
        is_both = _BOTH.match(reply, leading.start(word))
        return None if declines or is_both else leading[word].lower()
    if _BOTH.search(reply) or _UNSURE.search(reply):
        return None
    if said := {word.lower() for word in _LATER.findall(reply)}:
        return said.pop() if len(said) == 1 else None
    return _by_restating(question, reply)
