"""What a model's answers depend on: the video, its frames and their order, an option's place."""

from collections.abc import Iterator

from mmvqa.audit.measures.figures import ModelFigures
from mmvqa.audit.measures.positions import Positions
from mmvqa.audit.measures.statistics import MARGIN
from mmvqa.audit.report.phrases import Statement, interval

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
    if middle.change.low <= -MARGIN / 2:
        return "note", "frames", f"{name} does not clearly need more than one frame.", detail
    if model.accuracy.high < 100 - MARGIN:
        return "warning", "frames", f"{name} does as well from a single frame.", detail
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
    name, letter = model.name, positions.favourite
    place = positions.places[letter]
    detail = (
        f"{'Over all rotations of the options, it' if positions.rotated else 'It'} chooses "
        f"{letter} {place.chosen.value:.0f}% of the time ({interval(place.chosen)}). {letter} is "
        f"right {place.right:.0f}% of the time, and a random choice gives {place.chance:.0f}%."
    )
    if positions.verdict == "biased":
        return "shortcut", "position", f"{name} favours option {letter}.", detail
    if positions.verdict == "even":
        return "ok", "position", f"{name} has no favourite position among the options.", detail
    headline = f"{name} does not clearly favour a position among the options."
    return "note", "position", headline, detail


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
        yield _position(model, model.positions)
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
