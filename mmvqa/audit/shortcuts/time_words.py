"""Whether a question's words, such as "at the end", give away where its evidence is."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.statistics import ALPHA
from mmvqa.evaluation.grounding import overlaps
from mmvqa.evaluation.intervals import Estimate
from mmvqa.evidence.time_words import named_span
from mmvqa.io.records import Record, Span

_EXAMPLES = 4
_A_DAY = 86400.0


@dataclass(frozen=True)
class NamedSpan:
    """A question, the part that its words name, and the whole of its video."""

    record: Record
    named: Span
    whole: Span


@dataclass(frozen=True)
class TimeWords:
    """What the part that a question names, or else the whole video, scores as its evidence.

    Attributes:
        named: The share of the questions with true spans that name a part.
        scores: ``miop`` and ``miou``, each of the ``/time_words`` and the ``/whole_video``.
        gain: On the questions that name a part, its IoP less the whole video's, with a 99%
            interval. IoP is fair to both, since a span's length does not raise it.
        examples: Random questions whose named part is nearer the truth than the whole video is.
    """

    named: Estimate
    scores: dict[str, Estimate]
    gain: Estimate | None
    examples: list[NamedSpan]


def _whole(record: Record, length: float | None) -> Span | None:
    """Return what a question is about. ``length`` is its video's, if the annotations lack it."""
    length = record.duration or length
    return record.window or ((0.0, length) if length else None)


def _named_spans(questions: Questions, lengths: Mapping[str, float]) -> list[NamedSpan | None]:
    """Return the time words' span of each question that has true spans and a known length."""
    found = []
    for record in questions.records:
        whole = _whole(record, lengths.get(record.video)) if record.spans else None
        found.append(
            whole and NamedSpan(record, named_span(record.question, whole) or whole, whole)
        )
    return found


def has_time_words(record: Record) -> bool:
    return (
        named_span(record.question, record.window or (0.0, record.duration or _A_DAY)) is not None
    )


def time_words(questions: Questions, lengths: Mapping[str, float]) -> TimeWords | None:
    """Return None if no question can be scored."""
    spans = _named_spans(questions, lengths)
    if not (scored := np.array([span is not None for span in spans])).any():
        return None
    values = np.zeros((len(spans), 2, 2))  # IoP and IoU, of the named part and the whole.
    for row, span in enumerate(spans):
        if span:
            values[row] = overlaps(span.record.spans or (), [span.named, span.whole])
    bootstrap, gain = questions.bootstrap, None
    if (named := np.array([bool(span and span.named != span.whole) for span in spans])).any():
        gain = bootstrap.difference(values[:, 0, 0], values[:, 0, 1], named, 1 - ALPHA)
    nearer = np.flatnonzero((values[..., 0] > values[..., 1]).all(1))
    drawn = (spans[row] for row in np.random.default_rng(0).permutation(nearer)[:_EXAMPLES])
    return TimeWords(
        named=bootstrap.rate(named, scored),
        scores={
            f"{figure}/{baseline}": bootstrap.rate(values[:, row, column], scored)
            for row, figure in enumerate(("miop", "miou"))
            for column, baseline in enumerate(("time_words", "whole_video"))
        },
        gain=gain,
        examples=[span for span in drawn if span],
    )
