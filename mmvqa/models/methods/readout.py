"""From logits and selected clips to the predictions that users see."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from mmvqa.io.predictions import Prediction, RankedAnswer, require_finite
from mmvqa.io.records import Span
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


def read_out(
    samples: Sequence[VQADataSample],
    batch: VQABatch,
    head: AnswerHead,
    logits: Tensor,
    selection: Selection | None = None,
) -> list[Prediction]:
    """Return each sample's prediction."""
    # A stable sort, so that tied answers come in one order on every device.
    ranked = (
        possible_logits(logits, batch.answer_mask)
        .softmax(-1)
        .sort(dim=-1, descending=True, stable=True)
    )
    tops = (part[:, :TOP_ANSWERS].tolist() for part in ranked)
    predictions = []
    texts = head.candidates_in(batch, [sample.record for sample in samples])
    for sample, candidates, confidences, classes in zip(samples, texts, *tops, strict=True):
        top = [
            RankedAnswer(answer=candidates[index], confidence=confidence)
            for index, confidence in zip(classes, confidences, strict=True)
            if index < len(candidates) and (candidates[index] or not head.reads_options)
        ]
        best = top[0]["answer"], classes[0] if head.reads_options else None, top[0]["confidence"]
        asked = {"video": sample.record.video, "question": sample.record.question}
        predictions.append(
            Prediction(sample.record.id, *best, top, None, sample.clip_times, None, **asked)
        )
    if selection is not None:
        chosen, raw = selection.weights > 0, selection.scores.float()
        # Scores alone must tell which clips were chosen, and rounding can leave them all at 0.5.
        raw = torch.where(chosen & (raw <= 0.5), raw.nextafter(torch.ones_like(raw)), raw)
        rows = map(Tensor.tolist, (chosen, raw, batch.video.mask.sum(1)))
        for own, selected, scores, length in zip(predictions, *rows, strict=True):
            own.clip_scores = scores[:length]
            if own.clip_times is not None and any(selected):
                own.span = evidence_span(selected, scores, own.clip_times)
    require_finite(predictions)
    return predictions
