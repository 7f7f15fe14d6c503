"""What one model's figures mean, in plain words."""

from collections.abc import Iterator

from mmvqa.audit.measures.figures import Grounding, ModelFigures, Queries
from mmvqa.audit.measures.positions import Positions
from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.measures.statistics import MARGIN
from mmvqa.audit.report.confidence import confidence_verdicts
from mmvqa.audit.report.phrases import Statement, interval, many, quote
from mmvqa.audit.shortcuts.cue_answers import Reliance

_PRIORS = {
    "chance": "a random option",
    "answer_prior": "the commonest answer",
    "first_word": "the commonest answer for each first word",
    "options_only": "choosing by the options alone",
}
# A model that keeps this percentage of its answers has not noticed a change.
_UNMOVED = 95.0


def _is_unmoved(model: ModelFigures, probe: str) -> bool:
    found = model.probes.get(probe)
    return found is not None and found.same_answer.value >= _UNMOVED and found.same_answer.low > 50


def _video(model: ModelFigures, guessing: float) -> Statement:
    name, accuracy, swapped = model.name, model.accuracy.value, model.probes["swapped_video"]
    detail = (
        f"With another video swapped in, its accuracy goes from {accuracy:.1f}% to "
        f"{swapped.accuracy.value:.1f}%, and {swapped.same_answer.value:.0f}% of its answers "
        "stay the same."
    )
    if blind := model.probes.get("no_video"):
        detail += f" With no video, it gets {blind.accuracy.value:.1f}%."
    if _is_unmoved(model, "swapped_video") and _is_unmoved(model, "no_video"):
        return "shortcut", "video", f"{name} ignores the video.", detail
    if swapped.change.high >= 0:
        return "warning", "video", f"{name} is not clearly worse with the wrong video.", detail
    if swapped.accuracy.low - guessing > (accuracy - guessing) / 2 > 0:
        headline = f"{name} keeps most of its lead over guessing with the wrong video."
        return "warning", "video", headline, detail
    return "ok", "video", f"{name} needs the video.", detail


def _frames(model: ModelFigures) -> Statement:
    name, middle, first = model.name, model.probes["one_frame"], model.probes["first_frame"]
    detail = (
        f"From the middle frame alone it gets {middle.accuracy.value:.1f}%, against "
        f"{model.accuracy.value:.1f}%, and {middle.same_answer.value:.0f}% of its answers stay the "
        f"same. From the first frame alone, {first.same_answer.value:.0f}% stay the same."
    )
    if _is_unmoved(model, "first_frame") and first.same_answer.low > middle.same_answer.high:
        return "shortcut", "frames", f"{name} reads only the first frame.", detail
    if middle.change.high < 0:
        return "ok", "frames", f"{name} needs more than one frame.", detail
    if middle.change.low > 0:
        return "warning", "frames", f"{name} does better from a single frame.", detail
    if middle.change.low <= -MARGIN / 2:
        return "note", "frames", f"{name} does not clearly need more than one frame.", detail
    if model.accuracy.high < 100 - MARGIN:
        at_least = "at least " * (middle.change.value >= 1)
        return "warning", "frames", f"{name} does {at_least}as well from a single frame.", detail
    return "note", "frames", f"One frame is enough for {name} on these questions.", detail


def _order(model: ModelFigures) -> Statement:
    names = {"shuffled_clips": "shuffled", "reversed_time": "reversed"}
    probes = {word: model.probes[key] for key, word in names.items() if key in model.probes}
    changed = " and ".join(
        f"{probe.accuracy.value:.1f}% with them {word}" for word, probe in probes.items()
    )
    detail = f"It gets {model.accuracy.value:.1f}% with the clips in order, {changed}."
    is_worse = any(probe.change.high < 0 for probe in probes.values())
    verb = "uses" if is_worse else "does not clearly use"
    return "note", "order", f"{model.name} {verb} the clips' order.", detail


def _position(model: ModelFigures, positions: Positions) -> Statement:
    name, letter = model.name, positions.avoided or positions.favourite
    place = positions.places[letter]
    detail = (
        f"{'Over all rotations of the options, it' if positions.rotated else 'It'} chooses "
        f"{letter} {place.chosen.value:.0f}% of the time ({interval(place.chosen)}). {letter} is "
        f"right {place.right:.0f}% of the time, and a random choice gives {place.chance:.0f}%."
    )
    if positions.verdict == "biased":
        verb = "avoids" if positions.avoided else "favours"
        return "shortcut", "position", f"{name} {verb} option {letter}.", detail
    if positions.verdict == "even":
        return "ok", "position", f"{name} has no favourite position among the options.", detail
    headline = f"{name} does not clearly favour a position among the options."
    return "note", "position", headline, detail


def _by_right_place(model: ModelFigures) -> Statement | None:
    """A log has no rotations, so a place that it avoids shows best in its accuracy."""
    found, chosen = model.right_place, model.positions
    if not (found and found.uneven and chosen) or model.probes:
        return None
    if chosen.verdict == "biased" and chosen.avoided != found.uneven:
        return None
    letter, gap = found.uneven, found.gaps[found.uneven]
    detail = (
        f"Where {letter} is right, it gets {found.accuracy[letter].value:.0f}%. That is "
        f"{abs(gap.value):.0f} points {'more' if gap.value > 0 else 'less'} than on the other "
        f"questions with as many options. Balanced over the right option's place, it gets "
        f"{found.balanced.value:.1f}% ({interval(found.balanced)}). A file cannot be asked again, "
        "so those questions may also differ in other ways."
    )
    if chosen.avoided:
        share = chosen.places[letter].chosen.value
        detail = f"It avoids {letter}, and chooses it only {share:.0f}% of the time. {detail}"
    how = "better" if gap.value > 0 else "worse"
    return "shortcut", "position", f"{model.name} does {how} when option {letter} is right.", detail


def _probe_verdicts(model: ModelFigures, guessing: float) -> Iterator[Statement]:
    """Yield a verdict on each probe that a model had. ``guessing`` is the best prior's accuracy."""
    blind = False
    if "swapped_video" in model.probes:
        yield (verdict := _video(model, guessing))
        blind = verdict[0] == "shortcut"
    if not blind and {"one_frame", "first_frame"} <= model.probes.keys():
        yield _frames(model)
    if not blind and {"shuffled_clips", "reversed_time"} & model.probes.keys():
        yield _order(model)
    if model.positions:
        yield _by_right_place(model) or _position(model, model.positions)
    if (turned := model.circular) and turned.change.high <= -MARGIN:
        detail = (
            f"Only {turned.accuracy.value:.1f}% of the questions are right in every rotation, "
            f"against {turned.accuracy.value - turned.change.value:.1f}% in their given order."
        )
        yield (
            "warning",
            "rotation",
            f"{model.name}'s answers change with the options' order.",
            detail,
        )


def _misled(kind: str, reliance: Reliance, subject: str = "it gives") -> str:
    followed = reliance.followed
    return (
        f"Where the {kind} points to a wrong answer ({many(followed.questions, 'question')}), "
        f"{subject} that answer {followed.value:.0f}% of the time, against "
        f"{reliance.elsewhere:.0f}% elsewhere."
    )


def _reliance(name: str, kind: str, reliance: Reliance, weak: bool) -> Statement:
    detail = _misled(kind, reliance)
    if reliance.verdict == "resists" and weak:  # Guessing resists every shortcut.
        return "note", kind, f"{name} does not follow the {kind} shortcut.", detail
    if reliance.verdict == "resists":
        return "ok", kind, f"{name} resists the {kind} shortcut.", detail
    if reliance.verdict == "unclear":
        detail += f" The true rate could be as high as {reliance.followed.high:.0f}%."
        faint = reliance.followed.value - reliance.elsewhere < MARGIN / 2
        verb = "shows little sign of following" if faint else "does not clearly follow"
        return "note", kind, f"{name} {verb} the {kind} shortcut.", detail
    if reliance.helped is not None:
        detail += (
            f" Its accuracy is {reliance.misled.value:.0f}% there, and "
            f"{reliance.helped.value:.0f}% where the {kind} is right."
        )
    return "shortcut", kind, f"{name} follows the {kind} shortcut.", detail


def _accuracy(model: ModelFigures, figures: Measurements, best: str) -> Iterator[Statement]:
    name, accuracy = model.name, model.accuracy
    detail = (
        f"It is right {accuracy.value:.1f}% of the time ({interval(accuracy)}); {_PRIORS[best]} "
        f"gives {figures.baselines[best].value:.1f}%."
    )
    if model.over_baselines[best].low > 0:
        yield "ok", "accuracy", f"{name} beats guessing.", detail
    else:
        if accuracy.value >= figures.baselines[best].value + MARGIN:
            detail += f" With {many(figures.videos, 'video')}, that lead could be luck."
        yield "warning", "accuracy", f"{name} does not clearly beat guessing.", detail
    if (loosely := model.accuracy_normalized) and loosely.value >= accuracy.value + MARGIN / 2:
        detail = (
            "If articles, punctuation and the spelling of numbers are ignored, it gets "
            f"{loosely.value:.1f}%, against {accuracy.value:.1f}%. Every other figure here counts "
            "only exact answers."
        )
        yield "warning", "spelling", f"{name} loses points to its spelling.", detail
    frequent, rare = (model.by_frequency.get(group) for group in ("frequent", "rare"))
    if frequent and rare and frequent.low - rare.high >= MARGIN:
        detail = (
            f"It gets {frequent.value:.0f}% of the questions with the "
            f"{many(len(figures.frequent_answers), 'commonest answer')}, and {rare.value:.0f}% of "
            "the others."
        )
        yield "warning", "frequency", f"{name} is far weaker on rare answers.", detail


def _robustness(model: ModelFigures) -> Iterator[Statement]:
    name, found = model.name, model.robustness
    head, tail = found.get("head"), found.get("tail")
    if head and tail and head.low - tail.high >= MARGIN:
        detail = (
            f"Where a type of question has a few usual answers, it gets {head.value:.0f}% of the "
            f"questions with those, and {tail.value:.0f}% of the others."
        )
        yield "warning", "tail", f"{name} leans on each question type's usual answers.", detail
    if hard := found.get("hard"):
        detail = f"That is {many(hard.questions, 'question')} ({interval(hard)})."
        if paired := found.get("paired"):
            detail += (
                f" Of {many(paired.questions, 'pair')} that differ only in the video and the "
                f"answer, it gets both right in {paired.value:.1f}%."
            )
        headline = f"{name} gets {hard.value:.0f}% of the questions that a blind model gets wrong."
        yield "note", "hard", headline, detail


def _evidence(model: ModelFigures, grounding: Grounding) -> Iterator[Statement]:
    name, probes = model.name, model.probes
    only, removed, random = (
        probes[key] for key in ("evidence_only", "evidence_removed", "random_clips")
    )
    detail = (
        f"It picks {grounding.selected.value:.0f}% of the clips, and gets "
        f"{only.accuracy.value:.1f}% from them, {random.accuracy.value:.1f}% from as many random "
        f"clips, and {removed.accuracy.value:.1f}% from the rest."
    )
    if removed.change.low > 0:
        yield "warning", "evidence", f"{name} does better without its chosen clips.", detail
    elif removed.change.high < 0 and random.change.high < 0:
        yield "ok", "evidence", f"{name} needs its chosen clips.", detail
    else:
        others = "Random" if random.change.high >= 0 else "The remaining"
        headline = f"{others} clips may score as well as {name}'s chosen clips."
        yield "warning", "evidence", headline, detail
    if again := probes.get("picked_again"):
        detail = (
            "When the clips that it did not pick come from another video, "
            f"{again.same_answer.value:.0f}% of its answers stay the same. It gets "
            f"{again.accuracy.value:.1f}% if it picks clips again, or "
            f"{probes['complement_replaced'].accuracy.value:.1f}% if it must read every clip."
        )
        if again.same_answer.low > 100 - MARGIN:
            yield "ok", "complement", f"{name} does not depend on the other clips.", detail
        else:  # No warning, since the other video may hold true evidence for another answer.
            verb = "can" if again.same_answer.value < 100 else "might"
            headline = f"Another video's clips {verb} change {name}'s answers."
            yield "note", "complement", headline, detail
    if grounding.over_random and grounding.over_time_words:
        ends = "", "/whole_video", "/random_span", "/time_words"
        miou, whole, by_luck, by_words = (grounding.scores[f"miou{end}"] for end in ends)
        detail = (
            f"Its overlap with the true spans (mIoU) is {miou.value:.1f} ({interval(miou)}); a "
            f"random span has {by_luck.value:.1f}, the whole video {whole.value:.1f}, and the "
            f"question's time words {by_words.value:.1f}."
        )
        if grounding.over_random.low <= 0 or miou.low <= whole.high:
            yield "warning", "grounding", f"{name} does not clearly find the evidence.", detail
        elif grounding.over_time_words.low <= 0:
            headline = f"{name} does not clearly beat the time words at finding the evidence."
            yield "warning", "grounding", headline, detail
        else:
            yield "ok", "grounding", f"{name} beats chance at finding the evidence.", detail


def _queries(name: str, half: str, queries: Queries) -> Statement:
    kind = "wording" if half == "text" else "scene"
    detail = f"On their own they are right {queries.accuracy.value:.1f}% of the time."
    if queries.reliance is None:
        answer, share = next(iter(queries.favourites.items()))
        detail += f" Their commonest answer is {quote(answer)}, at {share:.0f}%."
        headline = f"No {kind} shortcut was found to test the {half} queries of {name} on."
        return "note", "queries", headline, detail
    detail += " " + _misled(kind, queries.reliance, "they give")
    learnt = "have learnt" if queries.reliance.verdict == "follows" else "have not clearly learnt"
    return "note", "queries", f"The {half} queries of {name} {learnt} the {kind} shortcut.", detail


def judge(model: ModelFigures, figures: Measurements) -> list[Statement]:
    """Return the verdicts on one model."""
    best = max(_PRIORS.keys() & figures.baselines, key=lambda k: (figures.baselines[k].value, k))
    weak = model.over_baselines[best].low <= 0
    rest = [
        _reliance(model.name, kind, reliance, weak) for kind, reliance in model.reliance.items()
    ]
    rest += _accuracy(model, figures, best)
    rest += [*_probe_verdicts(model, figures.baselines[best].value), *_robustness(model)]
    rest += confidence_verdicts(model)
    if model.grounding is not None:
        rest += _evidence(model, model.grounding)
    rest += [_queries(model.name, half, queries) for half, queries in model.queries.items()]
    return rest
