"""Whether a reply says yes or no. One that says neither, or both, is never guessed at."""

import re

from mmvqa.io.records import bare_words
from mmvqa.io.replies.reasoning import after_second_thoughts

YES_NO = ("yes", "no")

_WH_QUESTION = re.compile(
    r"\W*(?:who|whom|whose|what|which|where|when|why|how|name|describe|list|count|read|identify)\b",
    re.IGNORECASE,
)
_SECOND_CLAUSE = re.compile(r"[,:;.?-]\s+\S|\byes\b|\A\W*\w+ (?:whether|if)\b", re.IGNORECASE)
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
_LAST_LINE = re.compile(r"\n[^\w\n]{0,4}(yes|no)[.!]?\Z", re.IGNORECASE)
_TURN = re.compile(rf"\b(?:but|however|so|therefore|thus|hence),? {_VERDICT}", re.IGNORECASE)
_BUT = re.compile(r"\b(?:but|however)\b([^.;!?\n]*+)", re.IGNORECASE)
_INFORMAL = re.compile(r"\A(?:(yep|yeah|yup)|nope|nah)\b", re.IGNORECASE)
_SYMBOLS = re.compile(r"\A[\s\u2190-\u2bff\ufe0f\U0001f300-\U0001faff]+")
_BOTH = re.compile(
    r"\b(?:yes|no)(?!, and)\W{0,3}(?:/|\b(?:and|n?or)\b)\W{0,3}(?:yes|no)\b", re.IGNORECASE
)
_UNSURE = re.compile(
    r"\b(?:cannot|can't|unable to|(?:impossible|not possible|hard|difficult) to) (?:be )?"
    r"(?:tell|say|determine|answer|confirm|know)|\bnot (?:sure|certain)\b|\bunclear\b"
    r"|\b(?:cannot|can't|unable to|don't|do not) (?:see|view|watch|access) (?:the|any|an?|this)"
    r" (?:video|clip|image|frame)s?\b(?!'| (?!you|that|itself|provided|or))",
    re.IGNORECASE,
)
_APOLOGY = re.compile(r"[,. ]*(?:(?:I'm |I am )?sorry,? (?:but )?)?(?:I'm |I am |I )?", re.I)
_SENTENCE_END = re.compile(r"[.!;](?:\s|\Z)|\n")
_SETTING = re.compile(
    r"\b(?:in|based on|according to|from) (?:the|this|these) (?:video|clip|frames)\b"
    r"|\bit (?:appears|seems) that\b|\b(?:appear|seem)s? to(?: be)?\b"
)
_MOST_CLAUSES = 20
_AUXILIARIES = {"is", "are", "was", "were", "do", "does", "did", "has", "have", "had", "can"}
_LEFT_OUT = {"a", "an", "the", "not", "indeed", *_AUXILIARIES}


def may_be_yes_or_no(question: str) -> bool:
    """Only a lone who, what or "Name it" question cannot be: "What is it? Is it a dog?" can."""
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


def _ends_like(question: str, sentence: str) -> bool:
    """Say whether a sentence ends with the word that the question ends with."""
    return _content(_words(sentence))[-1:] == _content(_words(question.partition("?")[0]))[-1:]


def _later(reply: str, question: str) -> set[str]:
    """Return the verdicts within a reply, but for those on other questions that it asks itself."""
    said = set()
    for verdict in _LATER.finditer(reply):
        before = reply[max(verdict.start(1) - 100, 0) : verdict.start(1)].rstrip()
        if not (question and before.endswith("?")) or _ends_like(question, before):
            said.add(verdict[1].lower())
    return said


def _is_contradicted(word: str, rest: str, question: str) -> bool:
    """Say whether a reply goes on against its first word: "Yes, he is there, but he is not up"."""
    if {turn.lower() for turn in (*_TURN.findall(rest), *_LAST_LINE.findall(rest))} - {word}:
        return True
    buts = _BUT.findall(rest) if word == "yes" and "not" not in _words(question) else []
    asked = {*_content(_words(question)), *_content(["he", "she", "it", "they"])}
    return any(
        "not" in (words := _words(but))
        and asked.issuperset(_content(words))
        and _ends_like(question, but)
        for but in buts[:_MOST_CLAUSES]
    )


def yes_or_no(reply: str, question: str = "") -> str | None:
    """Return "yes" or "no", if a reply without markup says one of them.

    The first of these decides: a correction, as in "Yes. Wait, no"; its first word; its last line;
    the word set apart later on, as in "It stays shut, so no"; a first sentence that repeats the
    question, with or without "not".
    """
    reply = _SYMBOLS.sub("", reply.replace("\u2019", "'")).rstrip()
    reply = _INFORMAL.sub(lambda word: "yes" if word[1] else "no", reply)
    if _LEADING.match(later := after_second_thoughts(reply)):
        reply = later
    if leading := _LEADING.match(reply):
        group, rest = leading.lastindex or 0, reply[leading.end() :]
        word = leading[group].lower()
        declines = _UNSURE.match(_APOLOGY.sub("", rest, count=1))  # As in "No, I cannot tell".
        is_both = _BOTH.match(reply, leading.start(group))
        return None if declines or is_both or _is_contradicted(word, rest, question) else word
    if last := _LAST_LINE.search(reply):
        return last[1].lower()
    if _BOTH.search(reply) or _UNSURE.search(reply):
        return None
    if said := _later(reply, question):
        return said.pop() if len(said) == 1 else None
    return _by_restating(question, reply)
