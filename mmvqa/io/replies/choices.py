"""Which option a free-text reply names. A reply that names none, or two, is never guessed at."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from mmvqa.io.records import bare_words, normalize_answer
from mmvqa.io.replies.reasoning import without_reasoning

_MARKUP = re.compile(r"[*`$]|__|\\(?:text\w*|mathrm)|</?s>|<\|\w+\|>|\A\s*(?:ASSISTANT|Assistant):")
_TAGGED = re.compile(r"<answer>|\\boxed\{")
_CLOSING = re.compile(r"</answer>|\}")
_BARE = re.compile(r"""[\s"'(\[]*([A-Za-z])[\s"')\].:!]*""")
_STATEMENT = re.compile(
    r"\b(?:(?:answer|option|choice)\"?(?: is| would be| should be| must be|\s*[:=])"
    r"|I (?:would )?(?:choose|pick|select|think)|答案[:\uff1a是])"
    r"[\s:\"']*(?:(?:option|choice)\s+)?",
    re.IGNORECASE,
)
# A letter that is marked as one. "A man" and "D.C." are not.
_MARKED = r"(?:[(\[]([A-Za-z])[)\]]|([A-Z])[.):](?![A-Z]\.)|([a-z])[.):](?!\S))"
_LEADING = re.compile(rf"""["']?(?:{_MARKED}|\(?([A-Za-z])["']?[ \t]*(?:\n|\Z))""")
_UNMARKED = re.compile(r"([A-Z])(?:,|;| -| (?=(?:and|or|because|since)\b)|/)")
_ANY_LETTER = re.compile(r"([B-HJ-Z])\s")
_ANOTHER = re.compile(
    r"[ \t.,:)\]]*(?:(?:,|/|&|\b(?:and|or)\b)\s*(?:(?:maybe|possibly|perhaps|option)\s+)*"
    r"[(\[]?([A-Z])\b(?!')| [(\[]?([A-Z])(?:[)\].](?=\s|\Z)|\Z))"
)
_DOUBT = re.compile(r"(?:\b(?:not|n?either|whether|if)\b|n't\b)[^.,;!?\n]*\Z", re.IGNORECASE)
_JOINED = re.compile(r"\b[A-Z]\)? (?:n?or|and) \Z")
_MOST_LETTERS = 200  # A model can get stuck, and repeat itself for pages.
_ANYWHERE = re.compile(
    r"\(([A-Z])\)|\b(?i:option|choice)\s+([A-Z])\b|(?<![\w.'])([A-Z])[.)](?=\s|\Z)"
)
_CALLED_RIGHT = re.compile(r"(?<![\w.'])\(?([A-Z])\)? is (?:the )?(?:correct|right|best)\b")
_YES_OR_NO = re.compile(r"\A(?:yes|no)(?=[,.!])", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:no|not|nor|neither|never|none|cannot|incorrect|wrong|except)\b|n't\b")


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
        if wanted and (same := [own for own in options if form(own) == wanted]):
            return options.index(same[0]) if len(set(map(normalize_answer, same))) == 1 else None
    return None


def _at_start(text: str, options: Sequence[str], stated: bool) -> set[int]:
    """Return the options that a text starts by naming."""
    line = text.partition("\n")[0]
    for start in (line, *_YES_OR_NO.findall(line)):
        if by_letter(start, options) is None and (place := by_text(start, options)) is not None:
            return {place}
    match = _LEADING.match(text) or _UNMARKED.match(text) or (stated and _ANY_LETTER.match(text))
    if not match:
        letter, _, rest = line.partition(" ")
        place = by_letter(letter, options)
        return {place} if place is not None and by_text(rest, [options[place]]) == 0 else set()
    named, end = {_letter_in(match)}, match.end(match.lastindex or 0)
    # The letter and the text may disagree. An option's text can stand at two places.
    rest = text[match.end() :].partition("\n")[0]
    if (place := by_text(rest, options)) is not None and not any(
        by_text(rest, options[own : own + 1]) == 0 for own in named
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


def _mentioned(reply: str, options: Sequence[str]) -> set[int]:
    """Return the options whose letter or text is somewhere in a reply that denies nothing."""
    named = {_letter_in(match) for match in _ANYWHERE.finditer(reply)} & set(range(len(options)))
    rest = f" {_plain(reply)} "
    # The longest first: "running fast" does not also name "running".
    for own in sorted(filter(None, map(_plain, options)), key=len, reverse=True):
        # A letter by itself is in too many sentences, and so is "no".
        if f" {own} " in rest and (len(own) > 1 or own.isdigit()) and not _DENIAL.fullmatch(own):
            named.add([*map(_plain, options)].index(own))
            rest = rest.replace(f" {own} ", " | ")
    return set() if _DENIAL.search(rest.replace("\u2019", "'")) else named


def _asserted(pattern: re.Pattern[str], reply: str) -> Iterator[re.Match[str]]:
    """Yield the matches that no word earlier in their clause puts in doubt."""
    for match in islice(pattern.finditer(reply), _MOST_LETTERS):
        before = reply[max(match.start() - 80, 0) : match.start()]
        if not _DOUBT.search(before) and not (pattern is _CALLED_RIGHT and _JOINED.search(before)):
            yield match


def named_option(reply: str, options: Sequence[str]) -> int | None:
    """Return the option that a reply names, counted from 0.

    The first of these that names any decides: the whole reply; a statement such as "the answer is
    B"; a letter at the start; a letter or an option's text anywhere.
    """
    if (place := by_text(reply, options)) is not None:
        return place
    reply = _TAGGED.sub("Answer: ", _MARKUP.sub("", without_reasoning(reply)))
    reply = _CLOSING.sub("\n", reply).strip()
    named = {_place(match[1]) for match in _asserted(_CALLED_RIGHT, reply)}
    for statement in _asserted(_STATEMENT, reply):
        named |= _at_start(reply[statement.end() :][:1000], options, stated=True)
    if not named and (named := _at_start(reply, options, stated=False)):
        named |= _with_their_texts(reply, options)
    named = named or _mentioned(reply, options)
    return place if len(named) == 1 and (place := named.pop()) < len(options) else None
