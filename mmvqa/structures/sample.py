"""One question on its way from a dataset, through a model, to a metric."""

import numpy as np
from mmengine.structures import BaseDataElement

from mmvqa.evidence.choice import Evidence
from mmvqa.evidence.hits import Search
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span


class VQADataSample(BaseDataElement):
    """Everything about a question but its video.

    Attributes:
        record: The annotation.
        clip_times: Each clip's ``(start, end)`` in seconds, or None where times are unknown.
        frame_times: When each clip's middle frame is shown, if the clips are frames.
        frame_spans: Then also their ``clip_times``, which stay when a probe changes the clips.
        subtitles: The cues that are shown during the clips, if any were asked for.
        evidence: What the video's index gave. A probe that changes the clips removes it, and the
            model then chooses among those.
        clip_vectors: The index's vector for each clip, ``[K, C]``, to choose among them by.
        text_searches: The tracks of text that were searched for it.
        scored: If set, its options are scored by likelihood, however the model usually chooses.
        index: The question's place in its dataset, if it is from one.
        prediction: The model's answer. Only ``mode="predict"`` sets it.
    """

    record: Record
    clip_times: list[Span] | None
    frame_times: list[float]
    frame_spans: list[Span] | None
    subtitles: list[tuple[float, float, str]]
    evidence: Evidence
    clip_vectors: np.ndarray
    text_searches: list[Search]
    scored: bool
    index: int
    prediction: Prediction
