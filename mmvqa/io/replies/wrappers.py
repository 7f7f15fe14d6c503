"""What models put around an answer: tags, boxes, special tokens, markdown and "Answer:"."""

import re
from itertools import pairwise

_SPECIAL_TOKEN = re.compile(
    r"<[|\uff5c][^<>\s]{1,40}[|\uff5c]>|</?s>|<(?:eos|bos|pad|end_of_\w{1,20}|turn\||seed:eos)>"
    r"|\[END FINAL RESPONSE\]"
)
_NO_BREAK_SPACE = re.compile("[\xa0\u202f]")
_ROLE = re.compile(r"\A\s*assistant(?::|\n)", re.IGNORECASE)
_NAME = r"(?:final[_ ]?)?(?:answer|solution|response|output|conclusion|result)|final|box"
_TAG = re.compile(
    rf"(?P<opening><\|?(?:(?:begin|start)_(?:of_)?)?(?:{_NAME})\|?>|(?-i:\[ANSWER\]))"
    rf"|<\|?(?:/|end_(?:of_)?)(?:{_NAME})\|?>|\[/ANSWER\]",
    re.IGNORECASE,
)
_BOXED = re.compile(r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{[^{}]*+\})*+)\}?")
_LATEX_TEXT = re.compile(r"\\(?:text[a-z]{0,6}|math[a-z]{2})\{([^{}]*+)\}")
_JSON_FIELD = re.compile(
    r"""[{,]\s*+(["'])(?:(?:final|correct|best|selected)_)?(answer|choice|option)\1\s*+:\s*+"""
    r"""(?:(["'])((?:(?!\3).){0,1000}+)\3|([\w.-]++))\s*+(?=[,}])""",
    re.IGNORECASE,
)
# A star between two spaces, or two digits, is a product.
_MARKDOWN = re.compile(
    r"^```[a-z]*+$|^#{1,6} |^> |`|\*\*|__|(?<![\w*])\*(?=\w)|(?<=\S)\*(?!\w)", re.MULTILINE
)
_MATH = re.compile(r"\$([^$\s]++)\$(?!\d)|\\\(([^()]*+)\)")
_ADJECTIVES = r"(?:(?:the|my|final|correct|best|right|short) ){0,3}"
_STATEMENT = re.compile(
    rf"(?:^|(?<=[.!?,:;] ))[ \t]?(?:(?:so|thus|therefore|hence) )?{_ADJECTIVES}"
    r"answer(?: to (?:the|this|your) question)?(?:(?: is| would be)\b:?| ?:|$)"
    r"|答案(?:[:\uff1a]|是[:\uff1a]?)",
    re.IGNORECASE | re.MULTILINE,
)
# This says where an answer comes from, and not what it is.
_ABOUT_THE_ANSWER = re.compile(
    r"(?<=[.!,;\s])(?:the|my|this) answer is (?:(?:based|derived|inferred|supported|determined)\b"
    r"|(?:clear|evident|plain|obvious|visible) (?:from|in)\b)[^.:\n]*+",
    re.IGNORECASE,
)
_BOLD_LINE = re.compile(r"\*\*(?!Explanation|Reason|Note|Confidence)([^*:!\n]{1,60})\*\*\.?")


def without_special_tokens(text: str) -> str:
    """Drop the tokens that end a turn, and the like, which some tools leave in a reply."""
    return _SPECIAL_TOKEN.sub("", text)


def without_markup(text: str) -> str:
    """Drop tags, special tokens, markdown and LaTeX, and keep the text in and around them."""
    text = _NO_BREAK_SPACE.sub(" ", text)
    text = _ROLE.sub("", without_special_tokens(_TAG.sub("\n", text)))
    text = _LATEX_TEXT.sub(r"\1", _BOXED.sub(r"\1", text))
    return _MATH.sub(r"\1\2", _MARKDOWN.sub("", text)).strip()


def _in_tags(text: str) -> list[str]:
    """Return what stands between each innermost pair of tags. The last may be left open."""
    tags: list[re.Match[str] | None] = [*_TAG.finditer(text), None]
    found = [
        (tag[0].lower(), text[tag.end() : after.start() if after else None])
        for tag, after in pairwise(tags)
        if tag and tag["opening"] and not (after and after["opening"])
    ]
    # Beside an answer, a conclusion or a response is its explanation.
    answers = [inner for tag, inner in found if "answer" in tag or "box" in tag]
    return answers or [inner for _, inner in found]


def _in_json(text: str) -> list[str]:
    found = [(field[2].lower(), field[4] or field[5] or "") for field in _JSON_FIELD.finditer(text)]
    return [value for name, value in found if name == "answer"] or [value for _, value in found]


def unwrapped(text: str) -> str:
    """Return what a reply has in answer tags, a box or a JSON field, or else all of it.

    Different answers in several boxes are joined by "or", so that none is taken for the answer.
    """
    for contents in (_in_tags, _BOXED.findall, _in_json):
        found = {without_markup(inner).casefold(): inner.strip() for inner in contents(text)}
        found.pop("", None)
        text = " or ".join(found.values()) or text
    return without_markup(text)


def stated_answer(text: str) -> str:
    """Return what follows the last "Answer:" or "The answer is", or else all of a text."""
    text = _ABOUT_THE_ANSWER.sub("", text)
    for statement in reversed(list(_STATEMENT.finditer(text))[-2:]):
        if any(map(str.isalnum, rest := text[statement.end() :].strip())):
            return rest
    return text


def bold_ending(text: str) -> str | None:
    """Return the few words that a text sets in bold on its last line, after a sentence."""
    first, *others = without_special_tokens(text).strip().split("\n")
    is_sentence = " " in first and first.rstrip().endswith((".", ":")) and first[0] != "*"
    bold = _BOLD_LINE.fullmatch(others[-1].strip()) if others and is_sentence else None
    return bold[1] if bold and len(bold[1].split()) <= 4 else None
