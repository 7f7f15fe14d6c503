"""The answers that an open-ended model can give."""

from collections import Counter
from collections.abc import Iterable, Sequence

from mmvqa.io.records import canonical_answer, normalize_answer


def _form(answer: str, merge: bool) -> str:
    return canonical_answer(answer) if merge else normalize_answer(answer)


class AnswerVocabulary:
    """Maps answers to class indices, regardless of case and outer spaces.

    With ``merge``, articles, punctuation and the spelling of numbers do not count either.
    """

    def __init__(self, answers: Sequence[str], merge: bool = False) -> None:
        self.answers, self._merge = list(answers), merge
        self._indices = {_form(answer, merge): i for i, answer in enumerate(self.answers)}
        if len(self._indices) != len(self.answers):
            raise ValueError("The vocabulary repeats an answer.")

    @classmethod
    def from_answers(
        cls,
        answers: Iterable[str],
        min_count: int = 1,
        max_size: int | None = None,
        merge: bool = False,
    ) -> "AnswerVocabulary":
        """Keep the commonest answers, each in its commonest spelling, whatever their order."""
        counts: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        written = Counter(answer.strip() for answer in answers)
        for answer in sorted(written, key=lambda answer: (-written[answer], answer)):
            counts[_form(answer, merge)] += written[answer]
            spelling.setdefault(_form(answer, merge), answer)
        ranked = sorted(counts, key=lambda answer: (-counts[answer], answer))
        return cls([spelling[a] for a in ranked if counts[a] >= min_count][:max_size], merge)

    def index(self, answer: str) -> int | None:
        """Return the answer's class, or None if it is outside the vocabulary."""
        return self._indices.get(_form(answer, self._merge))

    def __getitem__(self, index: int) -> str:
        return self.answers[index]

    def __len__(self) -> int:
        return len(self.answers)
