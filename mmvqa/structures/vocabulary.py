"""The answers that an open-ended model can give."""

from collections import Counter
from collections.abc import Iterable, Sequence

from mmvqa.io.records import normalize_answer


class AnswerVocabulary:
    """Maps answers to class indices, regardless of case and outer spaces."""

    def __init__(self, answers: Sequence[str]) -> None:
        self.answers = list(answers)
        self._indices = {normalize_answer(answer): i for i, answer in enumerate(self.answers)}
        if len(self._indices) != len(self.answers):
            raise ValueError("The vocabulary repeats an answer.")

    @classmethod
    def from_answers(
        cls, answers: Iterable[str], min_count: int = 1, max_size: int | None = None
    ) -> "AnswerVocabulary":
        """Keep the commonest answers, each in its commonest spelling, whatever their order."""
        counts: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        written = Counter(answer.strip() for answer in answers)
        for answer in sorted(written, key=lambda answer: (-written[answer], answer)):
            counts[normalize_answer(answer)] += written[answer]
            spelling.setdefault(normalize_answer(answer), answer)
        ranked = sorted(counts, key=lambda answer: (-counts[answer], answer))
        return cls([spelling[a] for a in ranked if counts[a] >= min_count][:max_size])

    def index(self, answer: str) -> int | None:
        """Return the answer's class, or None if it is outside the vocabulary."""
        return self._indices.get(normalize_answer(answer))

    def __getitem__(self, index: int) -> str:
        return self.answers[index]

    def __len__(self) -> int:
        return len(self.answers)
