"""What a model's confidence and its declining mean, in plain words."""

from collections.abc import Iterator

from mmvqa.audit.measures.confidence import Calibration, Declining
from mmvqa.audit.measures.figures import ModelFigures
from mmvqa.audit.measures.statistics import MARGIN
from mmvqa.audit.report.phrases import Statement, interval, many


def _calibration(name: str, found: Calibration) -> Statement:
    error, excess = found.error, found.excess
    detail = (
        f"Over {many(error.questions, 'answer')}, its calibration error is {error.value:.1f} "
        f"points ({interval(error)}). Its mean confidence is {abs(excess.value):.1f} points "
        f"{'above' if excess.value > 0 else 'below'} its accuracy."
    )
    if error.low > MARGIN / 2:
        headline = f"{name}'s confidence does not match its accuracy."
        if excess.low * excess.high > 0 and abs(excess.value) > error.value / 2:
            headline = f"{name} is {'over' if excess.value > 0 else 'under'}confident."
        return "warning", "calibration", headline, detail
    if error.high < MARGIN:
        return "ok", "calibration", f"{name}'s confidence is close to its accuracy.", detail
    detail += " On few questions, noise alone raises the error."
    return "note", "calibration", f"{name} is not clearly miscalibrated.", detail


def _declining(name: str, found: Declining) -> Statement:
    if found.never:
        detail = "It declines no question, even with another video swapped in."
        return "note", "declining", f"{name} answers questions about another video.", detail
    declined, swapped = found.declined, found.other_video_answered
    detail = f"With the right video, it declines {declined.value:.0f}% ({interval(declined)})"
    if rest := found.accuracy_answered:
        detail += f", and gets {rest.value:.1f}% of the rest"
    if swapped is None:
        headline = f"{name} declines {declined.value:.0f}% of the questions."
        return "note", "declining", headline, f"{detail}."
    detail += f". With another video, it answers {swapped.value:.0f}% ({interval(swapped)})."
    if swapped.high < 50 and declined.high < 50:
        return "ok", "declining", f"{name} declines most questions about another video.", detail
    headline = f"{name} answers {swapped.value:.0f}% of the questions about another video."
    return "note", "declining", headline, detail


def confidence_verdicts(model: ModelFigures) -> Iterator[Statement]:
    if model.calibration:
        yield _calibration(model.name, model.calibration)
    if model.declining:
        yield _declining(model.name, model.declining)
