"""From logits and selected clips to the predictions that users see."""

from collections.abc import Sequence
from itertools import groupby

from torch import Tensor

from mmvqa.io.predictions import Prediction, RankedAnswer
from mmvqa.io.records import Span
from mmvqa.models.heads import AnswerHead, Selection
from mmvqa.structures import VQADataSample

_TOP_ANSWERS = 5


def evidence_span(selected: Sequence[bool], scores: Sequence[float], times: Sequence[Span]) -> Span:
    """Return the seconds of the run of selected clips with the highest summed score."""
    groups = groupby(range(len(selected)), key=selected.__getitem__)
    runs = [list(clips) for is_selected, clips in groups if is_selected]
    best = max(runs, key=lambda run: sum(scores[clip] for clip in run))
    return times[best[0]][0], times[best[-1]][1]


def write_predictions_to(
    samples: Sequence[VQADataSample],
    head: AnswerHead,
    logits: Tensor,
    selection: Selection | None,
    clip_mask: Tensor,
) -> None:
    """Set each sample's ``prediction``."""
    # A stable sort, so that tied answers come in one order on every device.
    ranked = logits.softmax(-1).sort(dim=-1, descending=True, stable=True)
    tops = (part[:, :_TOP_ANSWERS].tolist() for part in ranked)
    for sample, confidences, classes in zip(samples, *tops, strict=True):
        candidates = head.candidates(sample.record)
        top = [
            RankedAnswer(answer=candidates[index], confidence=confidence)
            for index, confidence in zip(classes, confidences, strict=True)
            if index < len(candidates)
        ]
        sample.prediction = Prediction(
            id=sample.record.id,
            prediction=top[0]["answer"],
            prediction_index=classes[0] if head.reads_options else None,
            confidence=confidences[0],
            top=top,
            clip_times=sample.clip_times,
        )
    if selection is None:
        return
    rows = (selection.weights > 0).tolist(), selection.scores.tolist(), clip_mask.sum(1).tolist()
    for sample, selected, scores, length in zip(samples, *rows, strict=True):
        sample.prediction.clip_scores = scores[:length]
        if sample.clip_times is not None:
            sample.prediction.span = evidence_span(selected, scores, sample.clip_times)
