"""What the data's figures mean, in plain words."""

from collections.abc import Iterator

from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.measures.statistics import MARGIN, is_large
from mmvqa.audit.report.phrases import (
    Statement,
    cue_label,
    interval,
    many,
    quote,
)
from mmvqa.audit.shortcuts.cue_answers import Shortcut
from mmvqa.audit.shortcuts.cues import Cue, dominant
from mmvqa.evaluation.intervals import Estimate

CUE_NOUNS = {"scene": "scene", "wording": "word"}
_MISLED = (
    " A baseline that is below chance has been misled, as by copies of a video with the opposite "
    "answers. Say which videos share a source with --column source=NAME."
)
# Among fewer videos, even a strong shortcut would be missed, so finding none proves nothing.
_ENOUGH_VIDEOS = 100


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
    if skewed := dominant(fair):
        detail = _instance("wording", skewed, shortcut.in_training)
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
        detail = "That needs each video's length. Give --videos DIR, or --column duration=NAME."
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
        headline = "Some audited videos seem to share a source with training ones."
        yield "warning", "overlap", headline, detail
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


def judge_data(figures: Measurements) -> list[Statement]:
    """Return the verdicts on the data."""
    data = [_in_the_data(kind, shortcut) for kind, shortcut in figures.shortcuts.items()]
    if "blind" in figures.below_chance:
        data = [_misled(figures) if found[:2] == ("ok", "wording") else found for found in data]
    data += _of_copies(figures)
    data += _fair_words(figures.shortcuts["wording"])
    if figures.options_over_chance is not None:
        data.append(_in_the_options(figures, figures.options_over_chance))
    if figures.with_spans:
        data.append(_in_the_spans(figures))
    return data
