"""Telling a word that asks for a kind of answer from one that gives an answer away."""

from collections.abc import Sequence

import numpy as np

from mmvqa.audit.measures.statistics import MARGIN
from mmvqa.io.records import canonical_answer

_COLOURS = """black white grey gray red orange yellow green blue purple violet pink brown gold
    golden silver beige tan blond blonde"""
_KINDS = dict.fromkeys(_COLOURS.split(), 1) | {"yes": 2, "no": 2}
_NUMBER = 3
# These name what is asked for, and other questions have the same answers too.
_KIND_WORDS = """who whom whose where when why animal weather season sport shape gender mood
    emotion feel feeling"""
_NO_CHOICE = 0.85  # One answer's share, past which a word leaves no real choice.
# The share of an answer's questions that a word must have, for the answer to be the word's own.
_OWNED = 0.6


def _kind(answer: str) -> int:
    text = canonical_answer(answer)
    return _NUMBER if text.isdecimal() else _KINDS.get(text, 0)


class AnswerKinds:
    """Judges words by their questions' answers, and a few English ones by their meaning.

    Args:
        answers: The number of each question's answer.
        texts: The answer that each number stands for.
    """

    def __init__(self, answers: np.ndarray, texts: Sequence[str]) -> None:
        self.answers, self.totals = answers, np.bincount(answers)
        self.kinds = np.array([_kind(text) for text in texts])

    def asks_for_a_kind(self, word: str, rows: np.ndarray, answer: int) -> bool:
        """Say whether a word, which these questions have, raises an answer only with its kind."""
        counts = np.bincount(self.answers[rows], minlength=len(self.totals))
        others = (counts > 0) & (np.arange(len(counts)) != answer)
        if word in _KIND_WORDS.split() and counts[answer] < _NO_CHOICE * len(rows):
            return True
        # Among numbers, "people" makes "two" no likelier than it is anyway.
        alike = self.kinds == self.kinds[answer]
        if self.kinds[answer] and (alike & others).any():
            gain = counts[answer] / counts[alike].sum()
            gain -= self.totals[answer] / self.totals[alike].sum()
            if 100 * gain < MARGIN:
                return True
        # Where a shortcut fails, the answer is one that any question has. Where "who" is not "man",
        # it is "woman" or "boy", which few other questions have.
        others &= self.totals > 1
        if not others.any():
            return False
        owned = (counts[others] - 1) / (self.totals[others] - 1)  # Each question leaves itself out.
        return bool(np.average(owned, weights=counts[others]) >= _OWNED)
