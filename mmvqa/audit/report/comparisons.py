"""Which model is the more accurate, and what a repair has changed."""

from collections.abc import Iterator, Mapping, Sequence

from mmvqa.audit.measures.figures import Comparison
from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.measures.statistics import negated
from mmvqa.audit.report.phrases import FLAGS, Statement, interval, listed, many
from mmvqa.evaluation.intervals import Estimate


def _ahead(pair: Comparison) -> tuple[str, str, Estimate]:
    """Return the more accurate model, the other, and the lead."""
    if pair.jointly.value < 0:
        return pair.first, pair.second, negated(pair.jointly)
    return pair.second, pair.first, pair.jointly


def _lead(pair: Comparison) -> str:
    better, worse, lead = _ahead(pair)
    return (
        f"{better} minus {worse} is {lead.value:+.1f} points ({interval(lead)}"
        f"{', allowing for all pairs' * (pair.jointly != pair.accuracy)})."
    )


def _is_clear(pair: Comparison) -> bool:
    return _ahead(pair)[2].low > 0


def _with_the_best(figures: Measurements) -> tuple[str, list[Comparison]]:
    best = max(figures.models, key=lambda model: model.accuracy.value).name
    return best, [pair for pair in figures.comparisons if best in (pair.first, pair.second)]


def differences(figures: Measurements) -> Iterator[Statement]:
    """Set each model against the most accurate one."""
    for pair in _with_the_best(figures)[1] if figures.comparisons else ():
        (better, worse, _), detail = _ahead(pair), _lead(pair)
        headline = f"{pair.first} and {pair.second} cannot be told apart by accuracy."
        if _is_clear(pair):
            headline = f"{better} is more accurate than {worse}."
        for kind, misled in pair.misled.items():
            lead = misled if better == pair.second else negated(misled)
            detail += f" Where the {kind} misleads, it is {lead.value:+.1f} ({interval(lead)})."
        yield "note", "comparison", headline, detail


def ranking(figures: Measurements) -> str | None:
    """Say which of several models is the most accurate, if that is clear."""
    if not figures.comparisons:
        return None
    best, pairs = _with_the_best(figures)
    level = [p.first if p.second == best else p.second for p in pairs if not _is_clear(p)]
    if not level:
        return f"{best} is the {'more' if len(pairs) == 1 else 'most'} accurate."
    if len(level) == len(pairs):
        return "No model is clearly more accurate than the rest."
    return f"{best} is the most accurate, but not clearly ahead of {listed(level)}."


def repair(
    before: str,
    after: str,
    figures: Measurements,
    statements: Mapping[str | None, Sequence[Statement]],
) -> Statement:
    """Count the flags and warnings of a model that its repaired form has lost, and gained."""
    old, new = (
        {topic for level, topic, *_ in statements[name] if level in FLAGS}
        for name in (before, after)
    )
    headline = f"The repair of {before} clears {len(old - new)} of its {many(len(old), 'flag')}"
    if not old:
        headline = f"The repair of {before} has no flag to clear"
    headline += f", and adds {len(new - old)}." if new - old else "."
    pair = next(p for p in figures.comparisons if {p.first, p.second} == {before, after})
    return "note", "repair", headline, f"In accuracy, {_lead(pair)}"
