"""Accuracy by the right option's place, which needs no second pass and so suits a log."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from scipy import special

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.statistics import ALPHA, MARGIN
from mmvqa.evaluation.intervals import Bootstrap, Estimate, Flags
from mmvqa.io.records import Record


@dataclass(frozen=True)
class RightPlace:
    """How accuracy depends on where the right option stands.

    Attributes:
        balanced: The accuracy if, for each number of options, every place that is ever right were
            right equally often.
        accuracy: By the right option's letter.
        gaps: Each of those less the accuracy on the other questions with as many options, with a
            99% interval for all places at once.
        uneven: The letter with the largest gap, of those that are large and significant.
    """

    balanced: Estimate
    accuracy: dict[str, Estimate]
    gaps: dict[str, Estimate]
    uneven: str | None


def right_letter(record: Record) -> str | None:
    """Return the right option's letter, if just one of several options is right."""
    if record.answer_index is None or len(record.right_indices or ()) > 1:
        return None
    has_letters = 1 < len(record.options or ()) <= len(ascii_uppercase)
    return ascii_uppercase[record.answer_index] if has_letters else None


def _gap(
    right: Flags, here: Flags, groups: list[Flags], bootstrap: Bootstrap, tail: float
) -> Estimate | None:
    """Return Mantel and Haenszel's pooled difference between ``here`` and each group's rest."""
    sides = [(group & here, group & ~here) for group in groups]
    if not (sides := [pair for pair in sides if pair[0].any() and pair[1].any()]):
        return None
    totals = np.concatenate([bootstrap.per_video(right, side) for pair in sides for side in pair])
    sums = np.vstack([totals.sum(1), bootstrap.resampled(totals)])  # The sample itself is first.
    hits, count, other_hits, others = sums.reshape(len(sums), -1, 4).transpose(2, 0, 1)
    sizes = (count + others).clip(min=1)
    weights = (count * others / sizes).sum(1)
    gaps = ((hits * others - other_hits * count) / sizes).sum(1)[weights > 0] / weights[weights > 0]
    videos = int(min(np.count_nonzero(totals[row::4].sum(0)) for row in (1, 3)))
    # No resample can show a kind of video that the sample missed.
    reach = max(-special.stdtrit(max(videos - 1, 1), tail) * gaps.std(), 1 - tail ** (1 / videos))
    value, low, high = (100 * np.clip(gaps[0] + np.array([0, -reach, reach]), -1, 1)).tolist()
    return Estimate(value, low, high, int(count[0].sum()))


def right_place(questions: Questions, right: Flags) -> RightPlace | None:
    """Return None unless the right option stands in several places."""
    records, bootstrap = questions.records, questions.bootstrap
    letters = np.array([right_letter(record) or "" for record in records])
    places = {letter: letters == letter for letter in sorted(set(letters.tolist()) - {""})}
    if len(places) < 2:
        return None
    sizes, known = np.array([len(record.options or ()) for record in records]), letters != ""
    groups = [known & (sizes == size) for size in np.unique(sizes[known])]
    weights = np.zeros(len(records))
    for group in groups:
        cells = [cell for here in places.values() if (cell := group & here).any()]
        for cell in cells:
            weights[cell] = group.sum() / len(cells) / cell.sum()
    gaps = {
        letter: gap
        for letter, here in places.items()
        if (gap := _gap(right, here, groups, bootstrap, ALPHA / len(places) / 2))
    }
    clear = [k for k, gap in gaps.items() if gap.low * gap.high > 0 and abs(gap.value) >= MARGIN]
    return RightPlace(
        balanced=bootstrap.weighted_rate(right, weights),
        accuracy={letter: bootstrap.rate(right, here) for letter, here in places.items()},
        gaps=gaps,
        uneven=max(clear, key=lambda letter: abs(gaps[letter].value), default=None),
    )
