"""Predictions, and the files that hold them."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypedDict

from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write
from mmvqa.io.records import Record, Span
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.io.tables.writing import SUFFIXES, write_table
from mmvqa.io.text import MAX_ROW_CHARACTERS
from mmvqa.messages import clock_span, quoted

FORMAT_VERSION = 1

Moment = tuple[float, float, float]
"""A start and an end, in seconds, and a score."""

Quote = tuple[float, float, str]
"""A start and an end, in seconds, and what is said or written then."""

NOTHING_MATCHES = "Nothing matches."


class RankedAnswer(TypedDict):
    """An answer and its probability."""

    answer: str
    confidence: float


@dataclass(slots=True)
class Prediction:
    """A model's answer to one question.

    Attributes:
        id: The question's id.
        prediction: The answer's text.
        prediction_index: The chosen option, counted from 0, for multiple choice.
        confidence: The answer's probability.
        top: The likeliest answers, best first.
        clip_scores: How strongly each clip is evidence, from 0 to 1, for grounding methods.
        clip_times: Each clip's ``(start, end)`` in seconds, where known.
        span: The run of selected clips with the highest summed score, in seconds.
        video: The question's video.
        question: Its text.
        reply: What a model that writes its answers wrote, unchanged.
        error: Why there is no whole answer, as when a reply was cut off. It then counts as wrong.
        declined: Why the answer should not be trusted, if the model declines the question.
        moments: The parts of the video that match, best first. It is empty if nothing matches, and
            None if the model does not search.
        quotes: The subtitles, captions or speech that match, in the order of time.
        note: What else to know of the evidence, such as that nothing matches.
    """

    id: str
    prediction: str | None = None
    prediction_index: int | None = None
    confidence: float | None = None
    top: list[RankedAnswer] | None = None
    clip_scores: list[float] | None = None
    clip_times: list[Span] | None = None
    span: Span | None = None
    video: str | None = None
    question: str | None = None
    reply: str | None = None
    error: str | None = None
    declined: str | None = None
    moments: list[Moment] | None = None
    quotes: list[Quote] | None = None
    note: str | None = None

    @property
    def has_answer(self) -> bool:
        """Whether there is an answer, and not just a span."""
        return self.prediction is not None or self.prediction_index is not None


def with_shares(
    answer: Prediction, record: Record, shares: Sequence[float], best: int | None = None
) -> Prediction:
    """Return an answer anew, from the probability of each option, or else of "yes" and "no".

    ``best`` decides a tie. An empty option is never chosen.
    """
    texts = record.options or YES_NO
    places = (place for place, text in enumerate(texts) if text)
    ranked = sorted(places, key=lambda place: (place != best, -shares[place]))
    top = [RankedAnswer(answer=texts[place], confidence=shares[place]) for place in ranked]
    index, confidence = ranked[0] if record.options else None, top[0]["confidence"]
    return replace(
        answer, prediction=top[0]["answer"], prediction_index=index, confidence=confidence, top=top
    )


def chosen_clips(prediction: Prediction) -> list[bool] | None:
    """Say of each clip whether the answer came from it, or None if the method reads them all.

    A clip is chosen if its score is above one half, and the best one always is. Where nothing
    matches, all are read.
    """
    if not (scores := prediction.clip_scores):
        return None
    if reads_whole_video(prediction):
        return [True] * len(scores)
    best = scores.index(max(scores))
    return [score > 0.5 or clip == best for clip, score in enumerate(scores)]


def chosen_runs(prediction: Prediction) -> list[list[int]]:
    """Return each run of chosen clips. The one with the highest summed score is first."""
    chosen, scores = chosen_clips(prediction) or [], prediction.clip_scores or []
    runs = [list(run) for is_in, run in groupby(range(len(chosen)), chosen.__getitem__) if is_in]
    return sorted(runs, key=lambda run: -sum(scores[clip] for clip in run))


def evidence_spans(prediction: Prediction) -> list[Span]:
    """Return the seconds that an answer came from, best first. There are none if it is from all."""
    if reads_whole_video(prediction) or not (times := prediction.clip_times):
        return []
    if prediction.moments is not None and prediction.span:
        return [(start, end) for start, end, _ in prediction.moments] or [prediction.span]
    return [(times[run[0]][0], times[run[-1]][1]) for run in chosen_runs(prediction)]


def quoted_lines(quotes: Iterable[Quote] | None) -> list[str]:
    return [f'{clock_span(start, end)} "{text}"' for start, end, text in quotes or ()]


def is_undecided(prediction: Prediction) -> bool:
    """Say whether every clip's score is so near one half that the choice tells little."""
    scores = prediction.clip_scores or ()
    return len(scores) > 1 and all(abs(score - 0.5) < 0.05 for score in scores)


def reads_whole_video(prediction: Prediction) -> bool:
    """Say whether the model looked for evidence, and found that no moment stands out, or none."""
    return set(prediction.clip_scores or ()) == {0.0 if prediction.moments == [] else 1.0}


def require_finite(predictions: Iterable[Prediction]) -> None:
    """Refuse the output of a model whose numbers have overflowed."""
    for found in predictions:
        if not all(map(math.isfinite, [found.confidence or 0, *(found.clip_scores or ())])):
            raise UserError(
                f"The model's output for {quoted(found.question)} is not finite. Its weights are "
                "damaged, its training diverged, or it overflows in half precision."
            )


def _shortened(text: str, share: float) -> str:
    """Leave out the middle of a text that, as JSON, would take more than this share of a row."""
    limit = int(share * MAX_ROW_CHARACTERS)
    if len(json.dumps(text)) <= limit:
        return text
    half = limit // (2 * max(len(json.dumps(character)) - 2 for character in set(text)))
    return f"{text[:half]} [...] {text[-half:]}"


def readable(found: Prediction) -> Prediction:
    """Return a prediction that fits the limit on a row, however long the model went on."""
    if not found.reply:
        return found
    answer = found.prediction and _shortened(found.prediction, 0.08)
    top = found.top
    if top and answer != found.prediction:
        top = [RankedAnswer(answer=answer or "", confidence=top[0]["confidence"])]
    return replace(found, reply=_shortened(found.reply, 0.75), prediction=answer, top=top)


def dump_row(prediction: Prediction, record: Record) -> dict[str, Any]:
    """Return a prediction, with all that tells its question from others."""
    asked = {"video": record.video, "question": record.question}
    return (
        asdict(readable(prediction)) | asked | {"options": record.options, "window": record.window}
    )


def write_dump(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows in the format that the file's suffix names, and otherwise as JSON Lines."""
    if Path(path).suffix.lower() in SUFFIXES:
        table = list(rows)
        write_table(Path(path), [list(table[0]), *(list(row.values()) for row in table)])
        return
    with atomic_write(path) as file:
        for row in rows:
            file.write(json.dumps(row).encode() + b"\n")
