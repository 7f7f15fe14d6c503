"""From logits and selected clips to the predictions that users see."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from mmvqa.io.predictions import Prediction, RankedAnswer, require_finite
from mmvqa.io.records import Record, Span
from mmvqa.models.heads import AnswerHead, Selection
from mmvqa.models.losses.classification import possible_logits
from mmvqa.structures import VQABatch, VQADataSample

TOP_ANSWERS = 5


def evidence_span(selected: Sequence[bool], scores: Sequence[float], times: Sequence[Span]) -> Span:
    """Return the seconds of the run of selected clips with the highest summed score."""
    groups = groupby(range(len(selected)), key=selected.__getitem__)
    runs = [list(clips) for is_selected, clips in groups if is_selected]
    best = max(runs, key=lambda run: sum(scores[clip] for clip in run))
    return times[best[0]][0], times[best[-1]][1]


def _ranked(
    records: Sequence[Record], batch: VQABatch, head: AnswerHead, logits: Tensor
) -> list[Prediction]:
    # A stable sort, so that tied answers come in one order on every device.
    ranked = (
        possible_logits(logits, batch.answer_mask)
        .softmax(-1)
        .sort(dim=-1, descending=True, stable=True)
    )
    tops = (part[:, :TOP_ANSWERS].tolist() for part in ranked)
    predictions, texts = [], head.candidates_in(batch, records)
    for record, candidates, confidences, classes in zip(records, texts, *tops, strict=True):
        top = [
            RankedAnswer(answer=candidates[index], confidence=confidence)
            for index, confidence in zip(classes, confidences, strict=True)
            if index < len(candidates) and (candidates[index] or not head.reads_options)
        ]
        best = top[0]["answer"], classes[0] if head.reads_options else None, top[0]["confidence"]
        predictions.append(Prediction(record.id, *best, top))
    return predictions


def read_out(
    samples: Sequence[VQADataSample],
    batch: VQABatch,
    head: AnswerHead,
    logits: Tensor,
    selection: Selection | None = None,
) -> list[Prediction]:
    """Return each sample's prediction."""
    records = [sample.record for sample in samples]
    predictions = head.written(batch, records) or _ranked(records, batch, head, logits)
    for sample, found in zip(samples, predictions, strict=True):
        found.video, found.question = sample.record.video, sample.record.question
        found.clip_times = sample.clip_times
    if selection is not None:
        chosen, raw = selection.weights > 0, selection.scores.float()
        # Scores alone must tell which clips were chosen, and rounding can leave them all at 0.5.
        raw = torch.where(chosen & (raw <= 0.5), raw.nextafter(torch.ones_like(raw)), raw)
        rows = map(Tensor.tolist, (chosen, raw, batch.video.mask.sum(1)))
        for found, selected, scores, length in zip(predictions, *rows, strict=True):
            found.clip_scores = scores[:length]
            if found.clip_times is not None and any(selected):
                found.span = evidence_span(selected, scores, found.clip_times)
    require_finite(predictions)
    return predictions
