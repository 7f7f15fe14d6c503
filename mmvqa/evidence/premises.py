"""What an English question takes for granted, worked out from its words alone."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, takewhile


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ASKING = _set("who whom whose what which where when why how")
_BE = _set("is are was were am")
_AUXILIARIES = _BE | _set("do does did has have had can could will would should might may")
_DEFINITE = _set("the this that these those his her its their")
_DETERMINERS = _DEFINITE | _set("a an some any two three four five several another")
_PRONOUNS = _set("he she it they someone somebody something anyone anybody anything i you we")
_LINKS = _set(
    """in on at to of with into onto from for by down up over under through across along around
    behind beside near next inside outside off out toward towards about against between after before
    while as when and or but that who which than like being been there not"""
)
_NOT_VERBS = _set(
    "thing building ceiling king ring wing string spring swing morning evening clothing duckling"
)
# What every video has, or what stands for the answer and not for a thing to be seen.
_ABSTRACT = _set(
    """video clip scene shot picture image frame footage camera screen background foreground left
    right top bottom middle center centre beginning start end following option options answer
    caption sentence statement description color colour name number kind type sort shape size order
    direction speed reason purpose time place location setting weather action activity event events
    topic subject content object thing one way"""
)
_NOTHING = _set("no none nothing nobody")
_EMPTY = (
    _ABSTRACT
    | _DETERMINERS
    | _PRONOUNS
    | _LINKS
    | _AUXILIARIES
    | _set("doing happening going shown seen visible see")
)
_REQUESTS = _set("describe show tell find list summarize summarise explain")
_OF_ASKING = _REQUESTS | _set(
    """happen happens happened occur occurs occurred appear appears appeared come comes came shows
    said say says many much me then first last s else just immediately directly briefly please
    follows precedes"""
)
_PEOPLE = _set(
    "man men woman women person people guy guys lady ladies boy boys girl girls child children kid"
)
_UNSEEN = _AUXILIARIES | _set("doing there shown seen visible appear appears")
_SPELLED = re.compile(r"\w+")
_SETTING = re.compile(
    r"\b(?:(?:at|in|near|towards?) the (?:very )?(?:beginning|start|middle|end)(?: of)?"
    r"|in|from|during|throughout|based on|according to) (?:the|this) (?:video|clip|scene|picture)\b"
    r"|\b(?:at|near|towards?) the (?:beginning|start|end)\b(?! of)"
)
_A_BEFORE_A_VOWEL = re.compile(r"\ba(?= [aeio])")
_CONTRACTED = re.compile(r"\b(who|what|where|when|why|how|there)'s\b")


@dataclass(frozen=True)
class Premise:
    """What must be in the video for a question to have an answer.

    Attributes:
        event: The question as a caption, such as "a man slicing onion". None if it has none.
        things: The things that it names, such as "a man".
        is_denied: Whether the answer itself says that it is not there, as "no one" does.
    """

    event: str | None = None
    things: tuple[str, ...] = ()
    is_denied: bool = False


def _words(question: str) -> list[str]:
    """Return the words of the sentence that asks."""
    text = _CONTRACTED.sub(r"\1 is", question.lower().replace("\u2019", "'"))
    sentence = re.split(r"[.!\n]\s", text.partition("?")[0].strip())[-1 if "?" in text else 0]
    return re.findall(r"\w[\w'-]*", _SETTING.sub(" ", sentence))


def _is_participle(word: str) -> bool:
    return len(word) > 4 and word.endswith("ing") and word not in _NOT_VERBS | _PRONOUNS


def _ends_a_name(word: str) -> bool:
    return word in _LINKS | _AUXILIARIES | _DETERMINERS | _ASKING or _is_participle(word)


def _name_at(words: list[str], place: int) -> list[str]:
    """Return the words after a determiner that name one thing, as in "the frying pan"."""
    first = words[place + 1 : place + 2]
    return first + list(takewhile(lambda word: not _ends_a_name(word), words[place + 2 :]))


def _indefinite(name: list[str]) -> str:
    is_plural = name[-1] in ("people", "men", "women", "children") or re.search("[^su]s$", name[-1])
    return " ".join(name if is_plural else ["an" if name[0][0] in "aeiou" else "a", *name])


def _things(words: list[str], determiners: frozenset[str]) -> tuple[str, ...]:
    names = (_name_at(words, place) for place, word in enumerate(words) if word in determiners)
    seen = (name for name in names if name and not _ends_a_name(name[-1]))
    return tuple(dict.fromkeys(_indefinite(name) for name in seen if _ABSTRACT.isdisjoint(name)))


def _of_yes_or_no(words: list[str]) -> Premise:
    """Only a definite subject is taken for granted, as in "is the giraffe white?"."""
    if len(words) < 4 or words[1] not in _DEFINITE or words[2] in _DETERMINERS:
        return Premise()
    name = _name_at(words, 1)
    if words[0] not in _BE:  # A verb follows, and nothing marks where it starts.
        name = name[:1] if len(name) < 3 else name[:2] if len(name) + 2 < len(words) else name[:1]
    elif len(name) + 2 == len(words):  # The last word is what is asked about.
        name = name[:-1]
    is_seen = _ABSTRACT.isdisjoint(name) and words[1] not in ("this", "that")
    return Premise(None, (_indefinite(name),) if is_seen else ())


def _caption(asking: str, kind: list[str], rest: list[str], answer: list[str]) -> list[str]:
    """Turn a question into a caption, given what follows its asking word, less any auxiliary."""
    has_subject = bool(rest) and not _is_participle(rest[0]) and rest[0] not in _LINKS | _ASKING
    if asking in ("where", "when", "why", "how") or not _ABSTRACT.isdisjoint(kind):
        return rest
    if not has_subject:
        return [*(["someone"] if asking == "who" else answer or kind), *rest]
    if "doing" in rest or "do" in rest:
        return [word for word in rest if word not in ("doing", "do")]
    verbs = [place for place, word in enumerate(rest) if _is_participle(word)]
    if verbs and rest[-1] not in _LINKS:
        return [*rest[: verbs[0] + 1], *answer, *rest[verbs[0] + 1 :]]
    return [*rest, *answer]


def premise_of(question: str, answer: str) -> Premise:
    """Return what a question takes for granted, given the model's answer to it."""
    words, said = _words(question), re.findall(r"\w[\w'-]*", answer.lower())
    if words and words[0] in _AUXILIARIES:
        return _of_yes_or_no(words)
    says_nothing = not _NOTHING.isdisjoint(said[:1])
    if "not" in words or "the following" in " ".join(words):  # It may ask for what is absent.
        return Premise()
    start = next((place for place, word in enumerate(words) if word in _ASKING), None)
    if start is None or start > 2:  # Such as "describe the giraffe", or "the man is holding what?"
        return Premise(None, _things(words, _DEFINITE))
    asking, after = words[start], words[start + 1 :]
    kind = list(takewhile(lambda word: word not in _AUXILIARIES | _DETERMINERS, after))
    rest = after[len(kind) :]
    said = said if len(said) <= 3 and not says_nothing else ["something"]
    if asking == "how" and kind[:1] in (["many"], ["much"]) and kind[1:2] != ["times"]:
        if says_nothing or said[:1] in (["0"], ["zero"]):  # That is a true count.
            return Premise()
        event = [word for word in after[1:] if word not in _AUXILIARIES and word != "there"]
    elif rest and rest[0] in _AUXILIARIES and (asking != "who" or not kind):
        rest = rest[1:]
        event = _caption(asking, kind, rest, said)
    else:  # The asking word is the subject, as in "who pours the tea?"
        event = [*(["someone"] if asking == "who" else said), *after]
    things = _things(after, _DETERMINERS)
    is_empty = _EMPTY.issuperset(after)
    caption = _A_BEFORE_A_VOWEL.sub(
        "an", " ".join("a" if word == "the" else word for word in event)
    )
    return Premise(None if is_empty else caption, things, says_nothing and not is_empty)


def asks(text: str) -> bool:
    """Tell a question or a request from a caption."""
    return "?" in text or _opens_by_asking(_words(text))


def _opens_by_asking(words: list[str]) -> bool:
    return bool(words) and words[0] in _ASKING | _AUXILIARIES | _REQUESTS


@lru_cache(1024)
def subject_of(text: str) -> str:
    """Return what a text names to look for: "a giraffe" of "what color is the giraffe?".

    It is empty for "what happens next?". A text that does not ask is returned as it is.
    """
    words = _words(text)
    if _EMPTY.union(_ASKING, _OF_ASKING).issuperset(_SPELLED.findall(text.lower())):
        return ""
    if not _opens_by_asking(words):
        return text.strip()
    opening = _ASKING | _AUXILIARIES | _ABSTRACT | _OF_ASKING | {"of", "you", "we", "i"}
    named = (word for word in dropwhile(opening.__contains__, words) if word not in _UNSEEN)
    return " ".join(named) or text.strip()


def names_only_people(text: str) -> bool:
    """Say whether a text names no more than "a man" or "the woman", which match only faintly."""
    return (_EMPTY | _PEOPLE).issuperset(_SPELLED.findall(subject_of(text).lower()))
