"""The figures in plain words: each finding, and a summary of the worst."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from mmvqa.audit.measures.figures import Comparison
from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.measures.statistics import MARGIN, is_large
from mmvqa.audit.report.phrases import Level, Statement, cue_label, interval, many, quote
from mmvqa.audit.report.verdicts import judge
from mmvqa.audit.shortcuts.cue_answers import Shortcut
from mmvqa.audit.shortcuts.cues import Cue
from mmvqa.evaluation.intervals import Estimate

_CUE_NOUNS = {"scene": "scene", "wording": "word"}
_CHECKS = (*_CUE_NOUNS, "options")  # What can give answers away.
_MISLED = (
    " A baseline that is below chance has been misled, as by copies of a video with the opposite "
    "answers. Say which videos share a source with --column source=NAME."
)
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
        next_step: What to do about a flag or a warning, in a sentence.
        command: The shell command that does it or, for a function, the call in Python.
    """

    level: Level
    topic: str
    model: str | None
    headline: str
    detail: str
    next_step: str | None = None
    command: str | None = None


def _instance(kind: str, cue: Cue, in_training: bool) -> str:
    link = cue.links[0]
    return (
        f"Of the {'training ' * in_training}questions with {cue_label(kind, cue.names)}, "
        f"{link.share:.0f}% have the answer {quote(link.answer)}, "
        f"against {link.usual:.0f}% overall."
    )


def _in_the_data(kind: str, shortcut: Shortcut) -> Statement:
    noun = _CUE_NOUNS[kind]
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
    if is_large(gain):
        return "shortcut", "options", "The options give answers away.", detail
    if gain.low > 0:
        return "warning", "options", "The options alone beat chance.", detail
    if "options_only" in figures.below_chance:
        return "note", "options", "An options shortcut cannot be ruled out.", detail + _MISLED
    if gain.high >= MARGIN:
        return "note", "options", "There is too little data to settle an options shortcut.", detail
    return "ok", "options", "No shortcut was found in the options.", detail


def _in_the_spans(figures: Measurements) -> Statement:
    if len(figures.untimed) == figures.with_spans:
        detail = "None names a part of its video in English, as “at the end” does."
        return "note", "time_words", "No question has time words.", detail
    if (found := figures.time_words) is None or (gain := found.gain) is None:
        detail = "That needs each video's length. Give --videos DIR, or --spans FILE."
        return "note", "time_words", "The true spans were not checked against time words.", detail
    miop, whole_miop, miou, whole_miou = found.scores.values()
    detail = (
        f"{found.named.value:.0f}% of the questions with true spans name a part of their video, as "
        f"“at the end” does. Marking that part, or else all, needs no video, and has an mIoP of "
        f"{miop.value:.1f} ({interval(miop)}) and an mIoU of {miou.value:.1f}. The whole video has "
        f"{whole_miop.value:.1f} and {whole_miou.value:.1f}."
    )
    if is_large(gain):
        return "shortcut", "time_words", "Time words give away where the evidence is.", detail
    if gain.low > 0:
        return "warning", "time_words", "Time words alone beat the whole video's span.", detail
    if gain.high >= MARGIN:
        headline = "There is too little data to settle what time words give away."
        return "note", "time_words", headline, detail
    return "ok", "time_words", "Time words do not give the evidence away.", detail


def _misled(figures: Measurements) -> Statement:
    blind = figures.baselines["blind"]
    detail = f"A blind model gets {blind.value:.1f}% ({interval(blind)}).{_MISLED}"
    return "note", "wording", "A wording shortcut cannot be ruled out.", detail


def _of_copies(figures: Measurements) -> Iterator[Statement]:
    copies, total = figures.copies, f"{figures.videos:,} audited videos"
    if copies.groups:
        detail = (
            f"{sum(map(len, copies.groups)):,} of the {total} come from "
            f"{many(len(copies.groups), 'source')}, to judge by their questions, frames or names. "
            "Each source counts once in every interval and test, and no baseline learns from a "
            "copy among the audited videos."
        )
        yield "note", "copies", "Some videos seem to share a source.", detail
    if copies.in_training:
        detail = (
            f"That is so for {len(copies.in_training):,} of the {total}: they have the same "
            "questions, frames or source. A model can answer them from memory."
        )
        yield "warning", "overlap", "Some audited videos share a source with training ones.", detail
    elif copies.like_training:
        detail = (
            f"That is so for {len(copies.like_training):,} of the {total}. They may only show the "
            "same kind of thing."
        )
        yield (
            "note",
            "overlap",
            "Some videos have much the same questions as training ones.",
            detail,
        )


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
    if "blind" in figures.below_chance:
        data = [_misled(figures) if found[:2] == ("ok", "wording") else found for found in data]
    data += _of_copies(figures)
    data += _fair_words(figures.shortcuts["wording"])
    if figures.options_over_chance is not None:
        data.append(_in_the_options(figures, figures.options_over_chance))
    if figures.with_spans:
        data.append(_in_the_spans(figures))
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


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _models(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(f.model for f in findings if f.model is not None))


def _shortcuts(findings: Sequence[Finding]) -> str | None:
    flags = [finding for finding in findings if finding.level == "shortcut"]
    kinds = [f"the {flag.topic}" for flag in flags if not flag.model and flag.topic in _CHECKS]
    if not kinds:
        return None
    one = len(kinds) == 1 and kinds != ["the options"]
    summary = f"{_listed(kinds).capitalize()} give{'s' * one} answers away"
    if models := _models([flag for flag in flags if flag.topic in _CUE_NOUNS]):
        which = "it" if len(kinds) == 1 else "at least one of them"
        summary += f", and {_listed(models)} fall{'s' * (len(models) == 1)} for {which}"
    passed = _models([f for f in findings if f.level == "ok" and f.topic in _CUE_NOUNS])
    if one and passed:
        summary += f"; {_listed(passed)} resist{'s' * (len(passed) == 1)} it"
    return summary + "."


def _sentences(findings: Sequence[Finding]) -> Iterator[str]:
    if weak := _models(list(filter(is_weak, findings))):
        yield f"{_listed(weak)} do{'es' * (len(weak) == 1)} not clearly beat guessing."
    if shortcuts := _shortcuts(findings):
        yield shortcuts
    for finding in findings:
        if finding.level == "shortcut" and finding.topic not in _CHECKS:
            yield finding.headline


def summarize(findings: Sequence[Finding]) -> str:
    leaks = [f.headline for f in findings if (f.level, f.topic) == ("warning", "overlap")]
    if sentences := list(_sentences(findings)):
        return " ".join(sentences + leaks)
    untested = any(f.level == "note" and not f.model and f.topic in _CHECKS for f in findings)
    nothing = f"No shortcut was found{', but not every kind could be ruled out' * untested}."
    return " ".join([nothing, *leaks])
