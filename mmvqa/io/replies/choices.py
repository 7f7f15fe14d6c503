"""Which option a free-text reply names. A reply that names none, or two, is never guessed at."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from string import ascii_uppercase

from mmvqa.io.records import bare_words, normalize_answer
from mmvqa.io.replies.reasoning import without_reasoning
from mmvqa.io.replies.wrappers import stated_answer, unwrapped, without_markup
from mmvqa.io.replies.yes_no import yes_or_no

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
_LEADING_LABEL = re.compile(r"""["']?Option ([A-Z])["']?(?=[.):\n]| -|,? because|, since|\Z)""")
_REJECTED = re.compile(r"\W*(?:not|incorrect|wrong|false)\b", re.IGNORECASE)
_LISTED_LABEL = re.compile(r"(?:\n|[.;] )[ -]{0,4}Option ([A-Z]):")
_NUMBER = re.compile(r"\(?([1-9])(?:[.):](?:\s(.*))?)?", re.DOTALL)
_BARE = re.compile(r"""[\s"'(\[]*([A-Za-z])[\s"')\].:!]*""")
_STATEMENT = re.compile(
    r"\b(?:(?:answer|option|choice)\"?(?: is| (?:would|should|must) be|\s*[:=]|(?<=answer)\n)"
    r"|(?:caption|sentence):|I(?: would|'d)? (?:choose|pick|select|think|say|go with)"
    r"|答案[:\uff1a是])"
    r"[\s:\"']*(?:(?:option|choice)\s+)?",
    re.IGNORECASE,
)
# A letter that is marked as one. "A man" and "D.C." are not.
_MARKED = r"(?:[(\[]([A-Za-z])[)\]]|([A-Z])[.):](?![A-Z]\.)|([a-z])[.):](?!\S))"
_LEADING = re.compile(rf"""["']?(?:{_MARKED}|\(?([A-Za-z])["']?[ \t]*(?:\n|\Z))""")
_UNMARKED = re.compile(r"([A-Z])(?:,|;| -| (?=(?:and|or|because|since)\b)|/)")
# After "the answer is", any letter that is no word; after "option", A too.
_ANY_LETTER = re.compile(r"([B-HJ-Z])\s")
_OPTION_LETTER = re.compile(r"([A-Z])\s(?!is |does )")
_ANOTHER = re.compile(
    r"[ \t.,:)\]]*(?:(?:,|/|&|\b(?:and|or)\b)\s*(?:(?:maybe|possibly|perhaps|[Oo]ption)\s+)*"
    r"[(\[]?([A-Z])\b(?!')| [(\[]?([A-Z])(?:[)\].](?=\s|\Z)|\Z))"
)
_DOUBT = re.compile(r"(?:\b(?:not|n?either|whether|if)\b|n't\b)[^.,;!?\n]*\Z", re.IGNORECASE)
_JOINED = re.compile(r"\b[A-Z]\)? (?:n?or|and) (?:Option )?\Z")
_MOST_LETTERS = 200  # A model can get stuck, and repeat itself for pages.
_ANYWHERE = re.compile(
    r"\(([A-Z])\)|\b(?i:option|choice)\s+([A-Z])\b|(?<![\w.'])([A-Z])[.)](?=\s|\Z)"
)
_CALLED_RIGHT = re.compile(
    r"(?<![\w.'])\(?([A-Z])\)? is (?:the )?(?:correct|right|best|(?<=the )answer)\b"
)
_PREFERRED = re.compile(
    r"(?:\bOption |\()([A-Z])\)? (?:(?:is|seems|appears|would)(?: to)?(?: be)? (?:an? |the )?)?"
    r"(?:better|best|(?<=the )one|accurately|correctly|(?:matches|fits)(?! less| poorly| no)"
    r"|(?:more|most) (?:accurate|suitable|appropriate|likely|fitting|consistent|close)(?:ly)?"
    r"|(?:describes|captures) (?:the \w+ )?(?:better|best))\b"
)
# The end of "The caption that fits is Caption B", or of "What it does is B. chewing".
_PREDICATE = re.compile(
    r"""\b(?:is|[Ii]t's|would be)[\s:"']++"""
    r"(?:Option (?=[A-Z]\b)|(?=\([A-Z]\)|[A-Z][.,)](?:\s|\Z)))"
)
_REJECTION = re.compile(r"\b(?:wrong|incorrect|false|other|worse|worst|less|least)\b[^.,;!?\n]*\Z")
_YES_OR_NO = re.compile(r"\A(?:yes|no)(?=[,.!])", re.IGNORECASE)
_DENIAL = re.compile(
    r"\b(?:no|not|nor|neither|never|none|cannot|incorrect|wrong|except|unlikely|inaccurate"
    r"|less (?:accurate|likely|suitable))\b|n't\b"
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
    r";|\b(?:because|since)\b|, (?:as|so)\b|(?:,| and| but) (?=not\b)|, (?=and\b)"
)


@lru_cache(maxsize=256)
def _plain(text: str) -> str:
    return " ".join(bare_words(normalize_answer(text)))


def _place(letter: str) -> int:
    return ord(letter.upper()) - ord("A")


def _letter_in(match: re.Match[str]) -> int:
    return _place(next(filter(None, match.groups())))


def by_letter(reply: str, options: Sequence[str]) -> int | None:
    """Return the option of a reply that is only a letter."""
    match = _BARE.fullmatch(reply)
    return place if match and (place := _place(match[1])) < len(options) else None


def by_text(reply: str, options: Sequence[str]) -> int | None:
    """Return the option of a reply that is only its text."""
    for form in (str, normalize_answer, _plain):
        wanted = form(reply)
        if wanted and (same := [option for option in options if form(option) == wanted]):
            return options.index(same[0]) if len(set(map(normalize_answer, same))) == 1 else None
    return None


def _at_start(text: str, options: Sequence[str], letter: re.Pattern[str] = _UNMARKED) -> set[int]:
    """Return the options that a text starts by naming. ``letter`` may be looser than a mark."""
    line = text.partition("\n")[0]
    for start in (line, *_YES_OR_NO.findall(line)):
        if by_letter(start, options) is None and (place := by_text(start, options)) is not None:
            return {place}
    match = _LEADING.match(text) or _UNMARKED.match(text) or letter.match(text)
    if not match:
        first_word, _, rest = line.partition(" ")
        place = by_letter(first_word, options)
        return {place} if place is not None and by_text(rest, [options[place]]) == 0 else set()
    named, end = {_letter_in(match)}, match.end(match.lastindex or 0)
    # The letter and the text may disagree. An option's text can stand at two places.
    rest = text[match.end() :].partition("\n")[0]
    if (place := by_text(rest, options)) is not None and not any(
        by_text(rest, options[index : index + 1]) == 0 for index in named
    ):
        named.add(place)
    # After a letter, another may be the start of its own text, as "C" is in EgoSchema.
    while place is None and (another := _ANOTHER.match(text, end)):
        if another[1] in ("A", "I") and re.match(
            r" (?!and|or|is|are|both)[a-z]", text[another.end() :]
        ):
            break
        named.add(_letter_in(another))
        end = another.end(another.lastindex or 0)
    return named


def _with_their_texts(reply: str, options: Sequence[str]) -> set[int]:
    """Return the options that stand in a reply as in a list: a letter, and then its text."""
    first_line = len(reply.partition("\n")[0])
    return {
        place
        for match in islice(_ANYWHERE.finditer(reply), _MOST_LETTERS)
        if (place := _letter_in(match)) < len(options)
        and (match.start() < first_line or reply[: match.start()].rstrip(" ").endswith("\n"))
        and f"{_plain(reply[match.end() :][:1000])} ".startswith(f"{_plain(options[place])} ")
    }


def _mentions(text: str, options: Sequence[str]) -> tuple[set[int], bool]:
    """Return the options whose letter or text is in a text, and whether it denies anything."""
    named = {_letter_in(match) for match in _ANYWHERE.finditer(text)} & set(range(len(options)))
    rest, plain = f" {_plain(text)} ", list(map(_plain, options))
    # The longest first: "running fast" does not also name "running".
    for option in sorted(filter(None, plain), key=len, reverse=True):
        # A letter by itself is in too many sentences, and so is "no".
        is_telling = (len(option) > 1 or option.isdigit()) and not _DENIAL.fullmatch(option)
        if is_telling and f" {option} " in rest:
            named.add(plain.index(option))
            rest = rest.replace(f" {option} ", " | ")
    return named, bool(_DENIAL.search(rest.replace("\u2019", "'")))


def _clauses(sentence: str) -> Iterator[str]:
    """Split a choice from its reasons, and "not this" from "but that"."""
    for clause in _BEFORE_REASONS.split(sentence):
        before, but, after = clause.partition(" but ")
        yield from (before, after) if but and _DENIAL.search(before) else (clause,)


def _mentioned(reply: str, options: Sequence[str]) -> set[int]:
    """Return the options that a reply mentions, but for those in a clause that denies something."""
    named, denies = _mentions(reply, options)
    if not (named and denies):
        return named
    if _RETRACTION.search(reply.casefold().replace("\u2019", "'")):
        return set()
    affirmed, denied = set[int](), set[int]()
    for sentence in dict.fromkeys(_SENTENCE_END.split(reply)):
        if sentence.endswith("?"):
            continue
        denies = _mentions(sentence, options)[1]
        for clause in _clauses(sentence) if denies else [sentence]:
            named, denies = _mentions(clause, options)
            if not denies:
                affirmed |= named
            elif not affirmed & named:  # After the choice, "The tile is not flat" is a reason.
                denied |= named
            elif _denies_outright(clause, [options[place] for place in affirmed & named]):
                return set()
    return set() if affirmed & denied else affirmed


def _denies_outright(clause: str, options: Sequence[str]) -> bool:
    """Say whether a denial comes before these options in a clause, or it has only their letters."""
    words = _plain(clause).replace("\u2019", "'")
    denial, first = _DENIAL.search(words), min(words.find(_plain(option)) for option in options)
    return denial is None or first < 0 or denial.start() < first


def _asserted(pattern: re.Pattern[str], reply: str) -> Iterator[re.Match[str]]:
    """Yield the matches that no word earlier in their clause puts in doubt."""
    for match in islice(pattern.finditer(reply), _MOST_LETTERS):
        before = reply[max(match.start() - 80, 0) : match.start()]
        if not (
            _DOUBT.search(before)
            or (pattern in (_CALLED_RIGHT, _PREFERRED) and _JOINED.search(before))
            or (pattern is _PREDICATE and _REJECTION.search(before))
        ):
            yield match


def _after(pattern: re.Pattern[str], reply: str, options: Sequence[str]) -> set[int]:
    """Return the options that are named straight after a phrase."""
    named = set[int]()
    for match in _asserted(pattern, reply):
        letter = _OPTION_LETTER if match[0].lower().endswith("option ") else _ANY_LETTER
        named |= _at_start(reply[match.end() : match.end() + 1000], options, letter)
    return named


def _preferred(reply: str, options: Sequence[str]) -> set[int]:
    preferred = {_place(match[1]) for match in _asserted(_PREFERRED, reply)}
    return preferred | _after(_PREDICATE, reply, options)


def _stated(reply: str, options: Sequence[str]) -> set[int]:
    called_right = {_place(match[1]) for match in _asserted(_CALLED_RIGHT, reply)}
    return called_right | _after(_STATEMENT, reply, options)


def _leading(reply: str, options: Sequence[str]) -> set[int]:
    """Return the option that a reply starts with, and any others if it goes on to list them."""
    if (label := _LEADING_LABEL.match(reply)) and not _REJECTED.match(reply, label.end()):
        listed = set(map(_place, _LISTED_LABEL.findall(reply)))
        return listed | _at_start(reply[label.start(1) :], options, _OPTION_LETTER)
    named = _at_start(reply, options)
    return named and named | _with_their_texts(reply, options)


def _with_plain_labels(text: str, options: Sequence[str], numbered: bool) -> str:
    """Write "Caption B", "Option 2" and "the second option" as "Option B"."""

    def plain(label: re.Match[str]) -> str:
        mark = label[label.lastindex or 0]
        if mark.isdigit():
            place = int(mark) - 1
            # "Option 2" may mean the one that says "2 times".
            others = (*options[:place], *options[place + 1 :])
            is_other = not numbered and any(mark in _plain(other).split() for other in others)
        else:
            place = _ORDINALS.index(mark) if mark in _ORDINALS else _place(mark)
            is_other = place >= max(len(options), _place("I"))  # As in "the answer I give".
        if is_other or any(label[0].casefold() in option.casefold() for option in options):
            return label[0]
        return f"Option {ascii_uppercase[place]}"

    return _ORDINAL_LABEL.sub(plain, _WORDED_LABEL.sub(plain, text))


def _named(text: str, options: Sequence[str], numbered: bool) -> set[int]:
    for whole in (by_text, by_letter):
        if (place := whole(text, options)) is not None:
            return {place}
    if numbered and (number := _NUMBER.fullmatch(stated_answer(text))):
        rest = number[2] or ""
        # With other words after it, the number may start a list of steps.
        if not rest or by_text(rest.partition("\n")[0], options) is not None:
            text = f"Option {number[1]}: {rest}"
    text = _with_plain_labels(text, options, numbered)
    if not (named := _stated(text, options)) and len(named := _leading(text, options)) != 1:
        named = _preferred(text, options) or named  # It may list the options, and then choose.
    if not named and {"yes", "no"} <= set(map(_plain, options)) and (said := yes_or_no(text)):
        return {[*map(_plain, options)].index(said)}
    return named or _mentioned(text, options)


def named_option(reply: str, options: Sequence[str], numbered: bool = False) -> int | None:
    """Return the option that a reply names, counted from 0.

    The first of these that names any decides: the whole reply; a statement such as "the answer is
    B"; a letter at the start; a preference such as "(B) fits better"; a letter or an option's text
    anywhere, if it is not denied. What is in answer tags or a box is read before the rest.

    Args:
        reply: As the model gave it.
        options: Their texts, without labels.
        numbered: Whether they were shown with numbers from 1, so that a number alone names one.
    """
    reply = without_reasoning(reply).strip()
    if (place := by_text(reply, options)) is not None:
        return place
    named = _named(inner := unwrapped(reply), options, numbered)
    if not named and (whole := without_markup(reply)) != inner:
        named = _stated(whole, options) or _leading(whole, options)
    return place if len(named) == 1 and (place := named.pop()) < len(options) else None
