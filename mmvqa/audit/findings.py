"""The figures, in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmvqa.audit.cues import Cue
from mmvqa.audit.figures import Comparison
from mmvqa.audit.phrases import Level, Statement, cue_label, interval, many, quote, worst_first
from mmvqa.audit.result import Measurements
from mmvqa.audit.shortcuts import Shortcut
from mmvqa.audit.statistics import MARGIN
from mmvqa.audit.verdicts import judge
from mmvqa.evaluation.intervals import Estimate

_NOUNS = {"scene": "scene", "wording": "word"}


@dataclass(frozen=True)
class Finding:
    """One statement about the data or, if ``model`` is set, about that model.

    Attributes:
        level: ``"shortcut"`` is a flag. ``"warning"`` is another weakness, ``"ok"`` a check that
            passed, and ``"note"`` neither.
        topic: What was looked at, such as ``"scene"``, ``"wording"`` or ``"video"``.
    """

    level: Level
    topic: str
    model: str | None
    headline: str
    detail: str


def _instance(kind: str, cue: Cue, in_training: bool) -> str:
    link = cue.links[0]
    return (
        f"Of the {'training ' * in_training}questions with {cue_label(kind, cue.names)}, "
        f"{link.share:.0f}% have the answer {quote(link.answer)}, "
        f"against {link.usual:.0f}% overall."
    )


def _in_the_data(kind: str, shortcut: Shortcut) -> Statement:
    noun = _NOUNS[kind]
    if not shortcut.cues:
        detail = f"Too few videos share a {noun}, or the answers do not vary with any."
        return "note", kind, f"There is too little data to look for a {kind} shortcut.", detail
    if not shortcut.found:
        large = [cue for cue in shortcut.cues if cue.links[0].share - cue.links[0].usual >= MARGIN]
        if large:
            detail = _instance(kind, large[0], shortcut.in_training)
            detail += f" With {large[0].videos} videos, that could be luck."
            return "note", kind, f"There is too little data to settle a {kind} shortcut.", detail
        detail = f"No {noun} clearly raises an answer's share by {MARGIN:.0f} points."
        return "ok", kind, f"No {kind} shortcut was found.", detail
    detail = f"{many(shortcut.found, noun)} each point to an answer. " if shortcut.found > 1 else ""
    detail += _instance(kind, shortcut.cues[0], shortcut.in_training)
    if shortcut.holds is not None and shortcut.in_training:
        which = "audited questions"
        if shortcut.coverage < 100:
            which = f"{many(shortcut.holds.questions, 'audited question')} with such a {noun}"
        detail += (
            f" On the {which}, the {kind} alone is right "
            f"{shortcut.holds.value:.0f}% of the time; luck would give {shortcut.by_luck:.0f}%."
        )
        if shortcut.holds.high < (shortcut.by_luck or 0) + MARGIN:
            detail += " So it is of little use there."
    return "shortcut", kind, f"The {kind} gives answers away.", detail


def _in_the_options(figures: Measurements, gain: Estimate) -> Statement:
    own, chance = figures.baselines["options_only"], figures.baselines["chance"]
    detail = (
        f"Without the question or the video, they give {own.value:.1f}% ({interval(own)}); "
        f"chance is {chance.value:.1f}%."
    )
    if gain.low > 0 and gain.value >= MARGIN:
        return "shortcut", "options", "The options give answers away.", detail
    if gain.low > 0:
        return "warning", "options", "The options alone beat chance.", detail
    return "ok", "options", "No shortcut was found in the options.", detail


def _difference(comparison: Comparison) -> Statement:
    gap, names = comparison.jointly, [comparison.first, comparison.second]
    headline = "{} and {} cannot be told apart by accuracy.".format(*names)
    if gap.low > 0 or gap.high < 0:
        headline = "{} is more accurate than {}.".format(*names[:: -1 if gap.value > 0 else 1])
    detail = (
        f"{names[1]} minus {names[0]} is {gap.value:+.1f} points ({interval(gap)}"
        f"{', allowing for all pairs' * (gap != comparison.accuracy)})."
    )
    for kind, misled in comparison.misled.items():
        detail += f" Where the {kind} misleads, it is {misled.value:+.1f} ({interval(misled)})."
    return "note", "comparison", headline, detail


def find(figures: Measurements) -> list[Finding]:
    """Return the findings on the data, on each model, and on each against the first."""
    data = [_in_the_data(kind, shortcut) for kind, shortcut in figures.shortcuts.items()]
    if figures.options_over_chance is not None:
        data.append(_in_the_options(figures, figures.options_over_chance))
    subjects: list[tuple[str | None, list[Statement]]] = [(None, worst_first(data))]
    subjects += [(model.name, judge(model, figures)) for model in figures.models]
    pairs = [pair for pair in figures.comparisons if pair.first == figures.models[0].name]
    subjects.append((None, list(map(_difference, pairs))))
    return [
        Finding(level, topic, model, headline, detail)
        for model, statements in subjects
        for level, topic, headline, detail in statements
    ]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def summarize(findings: Sequence[Finding]) -> str:
    """Return the audit in a sentence or two."""
    flags = [finding for finding in findings if finding.level == "shortcut"]
    kinds = [f"the {flag.topic}" for flag in flags if flag.model is None]
    if not kinds:
        untested = any(f.level == "note" and not f.model and f.topic in _NOUNS for f in findings)
        return "No shortcut was found" + (
            ", but there is too little data to be sure." if untested else "."
        )
    one = len(kinds) == 1 and kinds != ["the options"]
    summary = f"{_listed(kinds).capitalize()} give{'s' * one} answers away"
    if models := list(dict.fromkeys(flag.model for flag in flags if flag.model is not None)):
        which = "it" if len(kinds) == 1 else "at least one of them"
        summary += f", and {_listed(models)} fall{'s' * (len(models) == 1)} for {which}"
    passed = [f.model for f in findings if f.model and f.level == "ok" and f.topic in _NOUNS]
    if one and passed:
        summary += f"; {_listed(passed)} resist{'s' * (len(passed) == 1)} it"
    return summary + "."
