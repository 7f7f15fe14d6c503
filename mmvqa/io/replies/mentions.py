"""The options that a reply mentions in passing. This is the weakest sign of a choice."""

import re
from collections.abc import Iterator, Sequence

from mmvqa.io.replies.labels import LABEL, letter_in, plain_text

_DENIAL = re.compile(
    r"\b(?:no|not|nor|neither|never|none|cannot|incorrect(?:ly)?|wrong(?:ly)?|except|unlikely"
    r"|inaccurate|less (?:accurate|likely|suitable)|rul(?:e[sd]?|ing) (?:\w+ ){0,2}out|fails?"
    r"|(?:eliminat|exclud)(?:e[sd]?|ing)|contradict\w*|rather than|instead of|unlike|without"
    r"|absent|implausible|tempting|insufficient|lacks?|impossible|unable|sorry|whether"
    r"|if(?! (?:you|we) (?:look|watch)| i had to))\b|n't\b"
)
# After one of these, nothing that a reply merely mentions is its choice.
_RETRACTION = re.compile(
    r"(?:cannot|can't|unable to|(?:impossible|not possible|no way|hard|difficult) to) (?:be )?"
    r"(?:tell|say|determine|answer|choose|know)|\bnot (?:sure|certain|clear)\b|\bunclear\b"
    r"|n(?:'|o)t know\b|\bnone of (?!the other)|\b(?:no|but),? wait\b|\bwait,|[.?] no[.!]"
    r"|\bsorry\b|\beither\.|\bneither (?:one|of|option|choice|caption|sentence|description)\b"
    r"|\b(?:this|that|it|which) (?:is|was)(?: incorrect| wrong| false"
    r"|(?: not|n't)(?: correct| right| true| so| the case| what|[.!]))"
    r"|\b(?:this|that) (?:is|was)(?: not|n't) shown"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)\s|\n")
_BEFORE_REASONS = re.compile(
    r";|\b(?:because|since)\b|, (?:as|so|whereas)\b|(?:,| and| but) (?=not\b)|, (?=and\b)"
    r"| (?=rather than|instead of|without)"
)
# A clause that sets one option aside, before the main clause speaks of another.
_SET_ASIDE = re.compile(r"\A(?:Rather than|Instead of|Unlike|(?:Although|While) Option)\b[^,]*+,")
# These may hold an option's words and not mean it, so they never choose it by themselves.
_INCIDENTAL = re.compile(
    r"(?:^|(?<=[.!?] ))(?:Before|After|While|When|Once|Although)\b[^,.\n]{0,200}+,"
    r"|\b[Rr]ight (?:after|before|away|now|at|next|behind|in front|answer|here|there)\b"
    r"|\b(?:[Pp]lease|[Tt]he question (?:asks|is))\b[^.\n]*+",
    re.MULTILINE,
)
_BARE_LETTER = re.compile(r"(?<![\w.'-])([B-H])(?![\w'-])")
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELLINGS = {
    **{word: str(number) for number, word in enumerate(_NUMBERS.split())},
    **{word: f"{number} times" for number, word in enumerate(("twice", "thrice"), 2)},
    **{f"{way}ward{s}": way for way in ("left", "right", "up", "down") for s in ("", "s")},
}
# Numbers that are not the count that was asked for.
_NO_COUNT = re.compile(
    r"\b(?:frame|image|step)s? \d+(?:(?: \d+){0,9} (?:and|to) \d+)?\b"
    r"|\b\d+ (?:frames?|images?|seconds?)\b"
    r"|\b(?:the|these|those|first|last|than|least) \d+\b"
    r"|\b(?:no|this|that|which|each) 1\b|\b1 (?:of|another)"
)


def _respelt(text: str) -> str:
    return " ".join(_SPELLINGS.get(word, word) for word in plain_text(text).split())


def _mentions(text: str, options: Sequence[str], bare: bool = True) -> tuple[set[int], bool]:
    """Return the options whose letter or text is in a text, and whether it denies anything.

    A ``bare`` letter, as in "vitamin C", counts unless the options use it as a word.
    """
    rest, plain = f" {_respelt(text)} ", list(map(_respelt, options))
    words = " ".join(plain).split()
    letters = [m for m in _BARE_LETTER.finditer(text) if bare and m[1].lower() not in words]
    named = set(map(letter_in, [*LABEL.finditer(text), *letters])) & set(range(len(options)))
    if counts := all(map(str.isdigit, plain)):
        rest = _NO_COUNT.sub("|", rest)
    # The longest first: "running fast" does not also name "running".
    for option in sorted(filter(None, plain), key=len, reverse=True):
        # A letter by itself is in too many sentences, and so is "no".
        is_telling = (len(option) > 1 or option.isdigit()) and not _DENIAL.fullmatch(option)
        if is_telling and f" {option} " in rest:
            named.add(plain.index(option))
            rest = re.sub(rf"(?<= ){re.escape(option)}(?= )", "|", rest)
    if counts and any(map(str.isdigit, rest.split())):
        named.add(len(options))  # A count that is no option may be the one that is meant.
    return named, "❌" in text or bool(_DENIAL.search(rest))


def denies(text: str) -> bool:
    """Say whether a text denies or doubts anything."""
    return _mentions(text, ())[1]


def _clauses(sentence: str) -> Iterator[str]:
    """Split a choice from its reasons, and "not this" from "but that"."""
    for clause in _BEFORE_REASONS.split(sentence):
        before, but, after = clause.partition(" but ")
        yield from (before, after) if but and _DENIAL.search(before) else (clause,)


def _denies_outright(clause: str, options: Sequence[str]) -> bool:
    """Say whether a denial comes before these options in a clause, or it has only their letters."""
    words = _respelt(clause)
    denial, first = _DENIAL.search(words), min(words.find(_respelt(option)) for option in options)
    return denial is None or first < 0 or denial.start() < first


def _affirmed(reply: str, options: Sequence[str]) -> set[int]:
    named, has_denial = _mentions(reply, options)
    if not named or (has_denial and _RETRACTION.search(reply.casefold())):
        return set()
    affirmed, denied = set[int](), set[int]()
    for sentence in dict.fromkeys(_SENTENCE_END.split(reply)):
        if sentence.endswith("?"):
            continue
        sentence = _SET_ASIDE.sub("", sentence)
        for clause in _clauses(sentence) if _mentions(sentence, options)[1] else [sentence]:
            named, has_denial = _mentions(clause, options)
            again = [options[place] for place in affirmed & named if place < len(options)]
            if not has_denial:
                affirmed |= named
            elif not again:  # After the choice, "The tile is not flat" is a reason.
                denied |= named
            elif _denies_outright(clause, again):
                return set()
    return set() if affirmed & denied else affirmed


def mentioned(reply: str, options: Sequence[str]) -> set[int]:
    """Return the options that a reply mentions, but for those in a clause that denies something."""
    named = _affirmed(reply, options)
    if not any(map(_INCIDENTAL.search, options)):
        reply = _INCIDENTAL.sub("|", reply)
    return named & _mentions(reply, options, bare=False)[0] if len(named) == 1 else named
