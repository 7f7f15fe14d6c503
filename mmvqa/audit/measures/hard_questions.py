"""A benchmark's hard questions, on which giving the usual answer fails."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import stats

from mmvqa.audit.shortcuts.cues import answer_of, words
from mmvqa.evaluation.intervals import Flags
from mmvqa.io.records import Record, normalize_answer, question_group

# GQA-OOD's thresholds (Kervadec et al., 2021).
_SKEWED_BELOW = 0.9
_TAIL_BELOW = 1.2


def head_and_tail(records: Sequence[Record]) -> tuple[Flags, Flags]:
    """Say which questions have a common answer of a skewed group, and which a rare one."""
    keys = [(question_group(record), answer_of(record)) for record in records]
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for group, answer in keys:
        groups[group][answer] += 1
    limits = {
        group: _TAIL_BELOW * counts.total() / len(counts)
        for group, counts in groups.items()
        if stats.entropy(list(counts.values())) < _SKEWED_BELOW * np.log(len(counts))
    }
    skewed = np.array([group in limits for group, _ in keys])
    tail = np.array([groups[group][answer] < limits.get(group, 0) for group, answer in keys])
    return skewed & ~tail, tail


def partners(records: Sequence[Record]) -> np.ndarray:
    """Pair questions that are the same but for the video and the answer, each at most once.

    Returns:
        For the first question of each pair, the row of the second. For all others, -1.
    """
    groups: dict[object, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in np.random.default_rng(0).permutation(len(records)).tolist():
        record = records[row]
        text = tuple(words(record.question)), tuple(map(normalize_answer, record.options or ()))
        groups[text][answer_of(record)].append(row)
    found = np.full(len(records), -1)
    for by_answer in groups.values():
        blocks = sorted(by_answer.values(), key=len, reverse=True)
        rows = [row for block in blocks for row in block]
        # No answer's block is longer than this step, so it always leads to another answer.
        step = max(-(-len(rows) // 2), len(blocks[0]))
        for first, second in zip(rows, rows[step:], strict=False):
            one, other = records[first], records[second]
            if (one.video, one.window) != (other.video, other.window):
                found[first] = second
    return found


class Subsets:
    """The harder parts of the audited questions.

    Args:
        records: The questions.
        blind_right: Which of them a blind model gets right.

    Attributes:
        members: Which questions count for each figure that has any. A pair counts at its first.
    """

    def __init__(self, records: Sequence[Record], blind_right: Flags) -> None:
        self._partners, self.hard = partners(records), ~blind_right
        head, tail = head_and_tail(records)
        found = {"head": head, "tail": tail, "paired": self._partners >= 0, "hard": self.hard}
        self.members = {name: among for name, among in found.items() if among.any()}

    def scores(self, name: str, right: Flags) -> Flags:
        """Return what counts as right for a figure."""
        return right & right[self._partners] if name == "paired" else right
