"""The figures, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from mmvqa.audit.measures.figures import Comparison
from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.measures.statistics import MARGIN
from mmvqa.audit.report.phrases import Level, Statement, cue_label, interval, many, quote
from mmvqa.audit.report.verdicts import judge
from mmvqa.audit.shortcuts.cue_answers import Shortcut
from mmvqa.audit.shortcuts.cues import Cue
from mmvqa.evaluation.intervals import Estimate

CUE_NOUNS = {"scene": "scene", "wording": "word"}
# Among fewer videos, even a strong shortcut would be missed, so finding none proves nothing.
_ENOUGH_VIDEOS = 100
# The share at which one answer dominates its kind of question.
_DOMINANT = 200 / 3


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
    noun = CUE_NOUNS[kind]
    if not shortcut.videos:
        detail = "That needs the videos. Give their folder with --videos DIR."
        return "note", kind, f"No {kind} shortcut was looked for.", detail
    if not shortcut.cues:
        detail = f"Too few videos share a {noun}, or the answers do not vary with any."
        return "note", kind, f"There is too little data to look for a {kind} shortcut.", detail
    if not shortcut.found:
        large = [cue for cue in shortcut.cues if cue.links[0].share - cue.links[0].usual >= MARGIN]
        unsettled = f"There is too little data to settle a {kind} shortcut."
        if large := [cue for cue in large if not cue.fair]:
            detail = _instance(kind, large[0], shortcut.in_training)
            detail += f" With {large[0].videos} videos, that could be luck."
            return "note", kind, unsettled, detail
        if shortcut.videos < _ENOUGH_VIDEOS:
            return "note", kind, unsettled, f"None was found in {many(shortcut.videos, 'video')}."
        fair = ", other than by asking for a kind of answer" * any(
            cue.fair for cue in shortcut.cues
        )
        detail = f"No {noun} clearly raises an answer's share by {MARGIN:.0f} points{fair}."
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


def _fair_words(shortcut: Shortcut) -> Iterator[Statement]:
    if not (fair := [cue for cue in shortcut.cues if cue.fair]):
        return
    detail = " ".join(
        f"{cue_label('wording', cue.names)} calls for such answers as "
        f"{', '.join(quote(link.answer) for link in cue.links[:3])}."
        for cue in fair[:3]
    )
    yield "note", "kinds", "Some words ask for a kind of answer, which is fair.", detail
    if skewed := [cue for cue in fair if cue.links[0].share >= _DOMINANT]:
        detail = _instance("wording", skewed[0], shortcut.in_training)
        yield "warning", "skew", "One answer dominates a kind of question.", detail


def _in_the_options(figures: Measurements, gain: Estimate) -> Statement:
    options, chance = figures.baselines["options_only"], figures.baselines["chance"]
    detail = (
        f"Choosing by the options alone, without the question or the video, gives "
        f"{options.value:.1f}% ({interval(options)}); chance is {chance.value:.1f}%."
    )
    if gain.low > 0 and gain.value >= MARGIN:
        return "shortcut", "options", "The options give answers away.", detail
    if gain.low > 0:
        return "warning", "options", "The options alone beat chance.", detail
    if gain.high >= MARGIN:
        return "note", "options", "There is too little data to settle an options shortcut.", detail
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


def is_weak(finding: Finding) -> bool:
    """Say whether it is that a model does not beat guessing, beside which little else matters."""
    return (finding.level, finding.topic) == ("warning", "accuracy")


def find(figures: Measurements) -> list[Finding]:
    """Return the findings on the data, each model, and each against the first: the worst first."""
    data = [_in_the_data(kind, shortcut) for kind, shortcut in figures.shortcuts.items()]
    data += _fair_words(figures.shortcuts["wording"])
    if figures.options_over_chance is not None:
        data.append(_in_the_options(figures, figures.options_over_chance))
    subjects: list[tuple[str | None, list[Statement]]] = [(None, data)]
    subjects += [(model.name, judge(model, figures)) for model in figures.models]
    pairs = [pair for pair in figures.comparisons if pair.first == figures.models[0].name]
    subjects.append((None, list(map(_difference, pairs))))
    found = [
        Finding(level, topic, model, headline, detail)
        for model, statements in subjects
        for level, topic, headline, detail in statements
    ]
    levels = get_args(Level)
    return sorted(found, key=lambda finding: (not is_weak(finding), levels.index(finding.level)))
