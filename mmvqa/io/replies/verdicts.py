"""The ways in which a reply chooses an option outright: it states, starts with or ends with it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from mmvqa.io.replies.labels import (
    LABEL,
    after_its_text,
    by_letter,
    by_text,
    letter_in,
    place_of,
    plain_text,
)
from mmvqa.io.replies.mentions import denies

_MOST = 200  # A model can get stuck, and repeat itself for pages.
_REACH = 1000  # The most characters that an option and the remark on it take.
# A letter that is marked as one. "A man" and "D.C." are not.
_MARKED = r"(?:[(\[]([A-Za-z])[)\]]|([A-Z])[.):](?![A-Z]\.)|([a-z])[.):](?!\S))"
_LEADING = re.compile(rf"""["']?(?:{_MARKED}|\(?([A-Za-z])["']?[ \t]*(?:\n|\Z))""")
_UNMARKED = re.compile(r'([A-Z])(?:[,;"]| -| (?=(?:and|or|because|since)\b)|/)')
# After "the answer is", any letter that is no word; after "option", A too.
_ANY_LETTER = re.compile(r"([B-HJ-Z])\s")
_OPTION_LETTER = re.compile(r"([A-Z])\s(?!is |does )")
_ANOTHER = re.compile(
    r"[ \t.,:)\]]*(?:(?:,|/|&|\b(?:and|or)\b)\s*(?:(?:maybe|possibly|perhaps|[Oo]ption)\s+)*"
    r"[(\[]?([A-Z])\b(?!')| [(\[]?([A-Z])(?:[)\].](?=\s|\Z)|\Z))"
)

_YES_OR_NO = re.compile(r"\A(?:yes|no)(?=[,.!])", re.IGNORECASE)

_HEDGES = r"(?:(?:most|probably|likely|clearly|definitely|therefore|thus|still|actually) ){0,2}"
_STATEMENT = re.compile(
    r"\b(?:(?:answer|option|choice)\"?(?: (?:to|for) (?:the|this|your) question| here)?"
    rf"(?: {_HEDGES}(?:is|(?:would|should|must|(?:appears|seems|has) to) be)|\s*+[:=]"
    r"|(?<=answer)(?:\n| [-\u2013\u2014\u2192]))"
    r"|(?:caption|sentence):|I(?: would|'d| will|'ll)?"
    r" (?:choose|pick|select|think|say|go with|go for)"
    rf"|答案[:\uff1a是])[\s:\"'✅]*+{_HEDGES}(?:(?:option|choice)\s+)?",
    re.IGNORECASE,
)
_CALLED_RIGHT = re.compile(
    rf"(?<![\w.'])\(?([A-Z])\)? is {_HEDGES}(?:the |my )?"
    r"(?:correct|right|best|(?:(?<=the )|(?<=my ))(?:final )?(?:answer|choice))\b"
)
_PREFERRED = re.compile(
    r"(?:\bOption |\()([A-Z])\)? (?:(?:is|seems|appears|would)(?: to)?(?: be)? (?:an? |the )?)?"
    r"(?:better|best|(?<=the )one"
    # What is praised for one thing may be faulted for another.
    r"|(?:accurately|correctly|matches|fits)(?! less| poorly| no| only)"
    r"(?![^.\n]{0,200}\b(?:but|however|though|although|yet)\b)"
    r"|(?:more|most) (?:accurate|suitable|appropriate|likely|fitting|consistent|close)(?:ly)?"
    r"|(?:describes|captures|matches|fits) (?:the \w+ )?(?:better|best))\b"
)
# The end of "The caption that fits is Caption B", or of "What it does is B. chewing".
_PREDICATE = re.compile(
    r"\b(?:is|[Ii]t's|would be|matches|supports|corresponds to|(?:consistent|aligns) with)"
    r"""[\s:"']++(?:Option (?=[A-Z]\b)|(?=\([A-Z]\)|[A-Z](?:[.,)](?:\s|\Z)|\Z)))"""
)
_CLAUSE_START = re.compile(r"[.,;!?\n]|\b(?:so|therefore|thus|hence|but)\b", re.IGNORECASE)
_DOUBT = re.compile(
    r"\b(?:not|n?either|whether|if|I thought|might|nothing|initial(?:ly)?|at first)\b|n't\b"
    r"|\b(?:wrong|incorrect|(?:an)?other|least|tempting|(?:second|next)[- ]best)"
    r" (?:likely |possible |plausible )?\Z",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:if|unless)\b(?! (?:I|forced)\b)[^.!?\n]*\Z", re.IGNORECASE)
_JOINED = re.compile(r"\b[A-Z]\)? (?:n?or|and) (?:Option )?\Z|\b(?:While|Although|Though) \Z")
_DISPRAISE = re.compile(r"\b(?:wrong|incorrect|false|other|worse|worst|less|least)\b")

# What may be said of an option, straight after its label or its text.
_NOT = r"(?:is|was|does|did|can|would|seems)(?: ?not|n't|'t)"
_REJECTED = re.compile(
    rf"""["')\].]* {_NOT}\b|[^\w\n]*(?:❌|(?:(?:this|that|which|it) )?(?:(?:is|was|seems) )?"""
    r"(?:(?:incorrect|wrong|false|no)(?= ?(?:[^\w\s]|$|because|since|as\b))|unlikely|ruled out"
    rf"|(?:{_NOT}|not|never) (?:be )?(?:shown|seen|visible|depicted|supported|correct|right|true"
    r"|accurate|match|fit|happen|the (?:case|answer))))",
    re.IGNORECASE | re.MULTILINE,
)
_ACCEPTED = re.compile(
    r"✅|(?:\A|[-:.(\u2013\u2014])[^\w\n]{0,4}(?:(?:this|that|which) )?(?:is )?"
    r"(?:yes|correct|true|matches)\b(?!.{0,200}\bbut\b)",
    re.IGNORECASE,
)
_ITEM = re.compile(
    r"(?:^[ \t*•✅❌-]{0,8}|(?<=[.;] )(?=Option [A-Z]:))"
    r"(?:Option ([A-Z])(?:[.):]| -)|\(([A-Z])\)|([A-Z])(?:[.):](?=\s)|$))",
    re.MULTILINE,
)
_ABOUT_THE_OTHERS = re.compile(
    r"^.{0,80}\b(?:why not|others?|incorrect|wrong|rejected)\b.{0,80}$", re.I | re.MULTILINE
)
_LEADING_LABEL = re.compile(r"""["']?Option ([A-Z])["']?(?=[.):\n]| -|,? because|, since|\Z)""")
_CLOSING = re.compile(
    r"(?:\n|(?<=[a-z][.!] )"
    r"|(?P<therefore>\b(?i:so|therefore|thus|hence|conclusion|that leaves|leaving)\b"
    r"""|\u2192))[ ,:"✅]{0,8}(?:it is |it's )?(?:Option )?[(\[]?(?P<letter>[A-Z])"""
    r"""(?=(?P<rest>(?:[.,):\]" ].{0,300}+)?)\Z)"""
)
_SIGN_OFF = re.compile(r"\s(?:(?:Please let|Let) me know|(?:I h|H)ope th|Feel free).{0,200}\Z")
_REASON = re.compile(r"\)?,? (?:as|because|since|is the one)\b.*")


def _is_rejected(rest: str, place: int, options: Sequence[str]) -> bool:
    """Say whether what follows an option's label turns it down."""
    remark = after_its_text(rest[:_REACH].partition("\n")[0], place, options)
    # "B. No, it stays" may put the option "It does not move" in other words.
    is_reworded = remark == rest.partition("\n")[0] and any(map(denies, options[place:][:1]))
    return bool(_REJECTED.match(remark)) and not (is_reworded and plain_text(remark)[:3] == "no ")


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
    named, end = {letter_in(match)}, match.end(match.lastindex or 0)
    if _is_rejected(text[end:], min(named), options):
        return set()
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
        named.add(letter_in(another))
        end = another.end(another.lastindex or 0)
    return named


def _asserted(pattern: re.Pattern[str], reply: str) -> Iterator[re.Match[str]]:
    """Yield the matches that no word before them puts in doubt."""
    for match in islice(pattern.finditer(reply), _MOST):
        before = reply[max(match.start() - 120, 0) : match.start()]
        clause = _CLAUSE_START.split(before)[-1]
        if not (
            _DOUBT.search(clause)
            or ("would be" in match[0] and _CONDITION.search(before))
            or (pattern in (_CALLED_RIGHT, _PREFERRED) and _JOINED.search(before))
            or (pattern is _PREDICATE and _DISPRAISE.search(clause))
        ):
            yield match


def _after(pattern: re.Pattern[str], reply: str, options: Sequence[str]) -> set[int]:
    """Return the options that are named straight after a phrase."""
    named = set[int]()
    for match in _asserted(pattern, reply):
        letter = _OPTION_LETTER if match[0].lower().endswith("option ") else _ANY_LETTER
        named |= _at_start(reply[match.end() : match.end() + _REACH], options, letter)
    return named


def stated(reply: str, options: Sequence[str]) -> set[int]:
    """Return the options that a reply calls its answer, as in "The answer is B"."""
    called_right = set(map(letter_in, _asserted(_CALLED_RIGHT, reply)))
    return called_right | _after(_STATEMENT, reply, options)


def _items(reply: str) -> list[tuple[int, int, str]]:
    """Return the options that a reply lists: where each starts, its place and its line."""
    items = list(islice(_ITEM.finditer(reply), _MOST))
    ends = [*(item.start() for item in items[1:]), len(reply)]
    return [
        (item.start(), letter_in(item), reply[item.end() : end][:_REACH].partition("\n")[0])
        for item, end in zip(items, ends, strict=False)
    ]


def preferred(reply: str, options: Sequence[str]) -> set[int]:
    """Return the options that a reply prefers, as in "(B) fits better" or "B) Yes" in a list."""
    named = set(map(letter_in, _asserted(_PREFERRED, reply))) | _after(_PREDICATE, reply, options)
    if named or len(items := _items(reply)) < 2:
        return named
    remarks = ((place, after_its_text(line, place, options)) for _, place, line in items)
    return {place for place, remark in remarks if _ACCEPTED.search(remark)}


def leading(reply: str, options: Sequence[str]) -> set[int]:
    """Return the option that a reply starts with, and any others if it goes on to list them."""
    reply = reply.lstrip("✅ ")
    if label := _LEADING_LABEL.match(reply):
        reply = reply[label.start(1) :]
    named = _at_start(reply, options, _OPTION_LETTER if label else _UNMARKED)
    if len(named) != 1:
        return named
    first, (chosen,) = reply.partition("\n")[0], named
    for other in islice(LABEL.finditer(first), _MOST):
        rest = first[other.end() :][:_REACH]
        if after_its_text(rest, letter_in(other), options) != rest:
            named.add(letter_in(other))
    is_alone = by_text(first, options) == chosen or not plain_text(
        after_its_text(first.lstrip("([\"'")[1:], chosen, options)
    )
    heading = _ABOUT_THE_OTHERS.search(reply, len(first))
    for start, place, line in _items(reply):
        if heading and start > heading.start() and not _ITEM.match(heading[0]):
            break
        remark = after_its_text(line, place, options)
        # A list that weighs each option starts with A. After another, remarks are reasons.
        is_reason = is_alone and (denies(remark) or (chosen > 0 and plain_text(remark)))
        if place < len(options) and (_ACCEPTED.search(remark) or not is_reason):
            named.add(place)
    return named


def _last_label(reply: str, options: Sequence[str]) -> re.Match[str] | None:
    """Find a label that nothing follows but its text, or the reason for a conclusion."""
    for match in _CLOSING.finditer(reply, max(len(reply) - _REACH, 0)):
        place, rest = place_of(match["letter"]), match["rest"]
        has_reason = match["therefore"] and _REASON.fullmatch(rest)
        has_more = plain_text(after_its_text(rest, place, options))
        if place < len(options) and (has_reason or not has_more):
            return match
    return None


def closing(reply: str, options: Sequence[str]) -> set[int]:
    """Return the option that a reply ends with: by itself, or after a word such as "therefore"."""
    reply = _SIGN_OFF.sub("", reply).rstrip()
    if not (match := _last_label(reply, options)):
        return set()
    place, before = place_of(match["letter"]), reply[: match.start()].rstrip()
    if match["therefore"]:
        return {place}
    above = before.rpartition("\n")[2]
    # It may be the end of a list, or stand under "Wrong:".
    if by_letter(above, options) is not None or above.rpartition(" ")[2] in ("or", "and"):
        return set()
    has_text, listed = plain_text(match["rest"]), [item[1] for item in _items(before)]
    if listed and place not in listed and (has_text or match[0][0] != "\n"):
        return set()
    is_heading = (has_text or above.endswith(":")) and _ABOUT_THE_OTHERS.match(above)
    return set() if is_heading else {place}
