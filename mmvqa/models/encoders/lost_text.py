"""What a tokenizer loses of a text."""

from dataclasses import dataclass

from tokenizers import Tokenizer


@dataclass(frozen=True)
class LostText:
    """The words that a model takes for its unknown token, and the ends that it cuts off."""

    unknown: tuple[str, ...] = ()
    cut: tuple[str, ...] = ()

    def __add__(self, other: "LostText") -> "LostText":
        return LostText(self.unknown + other.unknown, self.cut + other.cut)


def lost_by(tokenizer: Tokenizer, first: str, second: str | None = None) -> LostText:
    """Return what a Hugging Face tokenizer loses of one text, or of a pair."""
    encoding, found = tokenizer.encode(first, second), LostText()
    # A unigram model does not tell its unknown token.
    unknown_id = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")
    tokens = list(zip(encoding.sequence_ids, encoding.ids, encoding.offsets, strict=True))
    for number, text in enumerate([first] if second is None else [first, second]):
        pieces = [(token, *place) for sequence, token, place in tokens if sequence == number]
        unknown = tuple(
            text[start:end].strip() for token, start, end in pieces if token == unknown_id
        )
        rest = text[pieces[-1][2] if pieces else 0 :].strip() if encoding.overflowing else ""
        found += LostText(unknown, (rest,) if rest else ())
    return found
