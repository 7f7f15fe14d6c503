"""The audited questions, and the groups that their figures are broken down by."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mmvqa.audit.shortcuts.cues import answer_of
from mmvqa.evaluation.intervals import Bootstrap, Flags
from mmvqa.evaluation.scoring import are_counts, is_right, score, task_groups
from mmvqa.evaluation.sources import source_of
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, normalize_answer

_MAX_TYPES = 40


def given(predictions: Sequence[Prediction | None]) -> np.ndarray:
    """Return the predicted answers, in the form in which answers are compared."""
    return np.array([normalize_answer((p and p.prediction) or "") for p in predictions], object)


def _scored_groups(records: Sequence[Record]) -> list[str]:
    return [key.removeprefix("total/") for key in score(records, {}) if key.startswith("total/")]


def _types(records: Sequence[Record]) -> dict[str, Flags]:
    """Return the largest groups that ``score`` reports. NExT-QA's types count towards two each."""
    tasks = task_groups(records)
    names = (name for name in _scored_groups(records) if name not in tasks.values())
    members: dict[str, set[str]] = {name: set() for name in names}
    for kind, record in {r.type: r for r in records if r.type is not None}.items():
        groups = _scored_groups([record])
        for name in groups if set(groups) <= members.keys() else [kind]:
            members[name].add(kind)
    sizes = Counter(record.type for record in records)
    largest = sorted(members, key=lambda name: -sum(sizes[kind] for kind in members[name]))
    types = {n: np.array([r.type in members[n] for r in records]) for n in largest[:_MAX_TYPES]}
    kept = list(tasks)[:_MAX_TYPES]
    return types | {tasks[task]: np.array([r.task == task for r in records]) for task in kept}


def frequent_answers(records: Sequence[Record]) -> list[str]:
    """Return the fewest answers that together are right for half of the questions."""
    ranked = Counter(map(answer_of, records)).most_common()
    covered = np.cumsum([count for _, count in ranked])
    return [answer for answer, _ in ranked[: covered.searchsorted(len(records) / 2) + 1]]


class Questions:
    """The questions of an audit.

    Args:
        records: The questions, all with answers.
        training: The training questions, if they are at hand.

    Attributes:
        known: The questions that priors and shortcuts are learnt from.
        frequent: The frequent answers among those.
        types: Which questions each type has.
        frequencies: Which questions have a ``"frequent"`` answer, and which a ``"rare"`` one.
    """

    def __init__(self, records: Sequence[Record], training: Sequence[Record] | None) -> None:
        self.records, self.training = records, training
        self.known = records if training is None else training
        self.answers = np.array([answer_of(record) for record in records], object)
        self.bootstrap = Bootstrap(list(map(source_of, records)))
        self.multiple_choice = all(record.options for record in records)
        self.types = _types(records)
        self.frequent = frequent_answers(self.known)
        frequent = set(self.frequent)
        common = np.array([answer in frequent for answer in self.answers])
        groups = {"frequent": common, "rare": ~common}
        self.frequencies = {name: among for name, among in groups.items() if among.any()}
        self._count = are_counts(records)

    def is_right(self, record: Record, prediction: Prediction | None) -> bool:
        return is_right(record, prediction, count=self._count)

    def right(self, predictions: Sequence[Prediction | None]) -> Flags:
        pairs = zip(self.records, predictions, strict=True)
        return np.array([self.is_right(*pair) for pair in pairs])
