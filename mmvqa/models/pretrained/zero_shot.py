"""IGV's causal scene with a pretrained indicator: choose the evidence, and answer from it alone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseModel
from scipy.special import softmax
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.io.predictions import Prediction, RankedAnswer, require_finite
from mmvqa.io.records import Record, clean_answer
from mmvqa.io.video.sampling import sample_clips
from mmvqa.models.methods.readout import TOP_ANSWERS, evidence_span
from mmvqa.models.pretrained.evidence import evidence_scores
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.matcher import ImageTextMatcher
from mmvqa.models.pretrained.reader import Reader
from mmvqa.registry import MODELS
from mmvqa.structures import VQADataSample

_QUESTIONS_AT_ONCE = 32
# Turns cosine similarities into logits, where the matcher answers by itself.
_MATCH_SCALE = 20.0

Video = list[Frame] | np.ndarray
"""One frame for each clip, or features ``[K, C]``."""


def _videos(inputs: Sequence[Tensor]) -> list[Video]:
    videos: list[Video] = []
    for row, clips in enumerate(inputs):
        if row and clips.shape == inputs[row - 1].shape and clips.equal(inputs[row - 1]):
            videos.append(videos[-1])
        elif clips.ndim == 2:
            videos.append(torch.nn.functional.normalize(clips.float(), dim=-1).numpy())
        else:
            videos.append([Frame.of(clip[len(clip) // 2]) for clip in clips.numpy()])
    return videos


def _filled(record: Record) -> list[str]:
    return list(filter(None, record.options or ()))


def _choose(record: Record, logits: Sequence[float]) -> Prediction:
    """``logits`` are those of the options that are not empty."""
    options = record.options or ()
    places = [place for place, option in enumerate(options) if option]
    shares = dict(zip(places, softmax(logits).tolist(), strict=True))
    ranked = sorted(places, key=lambda option: -shares[option])[:TOP_ANSWERS]
    top = [RankedAnswer(answer=options[option], confidence=shares[option]) for option in ranked]
    return Prediction(record.id, top[0]["answer"], ranked[0], top[0]["confidence"], top)


@MODELS.register_module()
class ZeroShot(BaseModel):
    """Answers open and multiple-choice questions with pretrained models, and no training.

    Args:
        reader: The config of a ``BLIPVQA`` or a ``ChatVLM``. With None, the matcher picks the
            option that is most like the evidence, and an open question gets evidence alone.
        evidence: The config of an ``ImageTextMatcher``. With None, the whole video is read.
        num_frames: The most frames that the reader gets. They are spread over the evidence.
        dtype: ``"float32"`` or ``"bfloat16"``. ``prepare_config`` fills in the second where the
            device has it.
    """

    def __init__(
        self,
        reader: dict[str, Any] | None,
        evidence: dict[str, Any] | None = None,
        num_frames: int = 4,
        dtype: str | None = None,
    ) -> None:
        super().__init__()
        if not reader and not evidence:
            raise UserError("This model has no reader, so it cannot do without its evidence.")
        self.num_frames, own = num_frames, {"dtype": dtype or "float32"}
        self.matcher: ImageTextMatcher | None = MODELS.build(own | evidence) if evidence else None
        self.reader: Reader | None = MODELS.build(own | reader) if reader else None

    def _embedded(self, video: Video, question: np.ndarray) -> np.ndarray:
        assert self.matcher is not None
        clips = self.matcher.embed_frames(video) if isinstance(video, list) else video
        if clips.shape[1] != len(question):
            raise UserError(
                f"The features are {clips.shape[1]} wide, and the texts of {self.matcher.name} "
                f"{len(question)}. Name the model that made the features with --evidence-model."
            )
        return clips

    def _match(self, record: Record, video: Video, keep: np.ndarray) -> Prediction:
        if not record.options or self.matcher is None:
            return Prediction(record.id)
        texts = self.matcher.embed_texts([f"{record.question} {own}" for own in _filled(record)])
        matches = self._embedded(video, texts[0])[keep] @ texts.T
        return _choose(record, _MATCH_SCALE * matches.sum(0) / max(len(matches), 1))

    def _read(self, frames: Sequence[Frame], records: Sequence[Record]) -> list[Prediction]:
        assert self.reader is not None
        questions = [record.question for record in records]
        if records[0].options:
            scores = self.reader.score(frames, questions, list(map(_filled, records)))
            return list(map(_choose, records, scores))
        predictions = []
        for record, reply in zip(records, self.reader.generate(frames, questions), strict=True):
            text, share = clean_answer(self.reader.text_of(reply)), math.exp(reply.log_probability)
            top = [RankedAnswer(answer=text, confidence=share)]
            predictions.append(Prediction(record.id, text, None, share, top))
        return predictions

    def _frames(self, video: Video, keep: np.ndarray) -> list[Frame]:
        if not isinstance(video, list):
            raise UserError("A reader needs frames. For features, set model.reader=None.")
        if not (kept := np.flatnonzero(keep)).size:
            return [Frame.of(np.zeros_like(video[0].pixels))]
        spread = sample_clips(len(kept), min(self.num_frames, len(kept))).frames[:, 0]
        return [video[clip] for clip in kept[spread]]

    def _answer(
        self, records: Sequence[Record], videos: Sequence[Video], kept: Sequence[np.ndarray]
    ) -> list[Prediction]:
        if self.reader is None:
            return list(map(self._match, records, videos, kept))
        frames = list(map(self._frames, videos, kept))
        groups: dict[object, list[int]] = {}  # Questions of one kind about the same frames.
        for row, record in enumerate(records):
            key = tuple(frame.key for frame in frames[row]), bool(record.options)
            groups.setdefault(key, []).append(row)
        found: dict[int, Prediction] = {}
        for group in groups.values():
            for start in range(0, len(group), _QUESTIONS_AT_ONCE):
                rows = group[start : start + _QUESTIONS_AT_ONCE]
                answers = self._read(frames[rows[0]], [records[row] for row in rows])
                found.update(zip(rows, answers, strict=True))
        return [found[row] for row in range(len(records))]

    @torch.no_grad()
    def predict_from(
        self, data: dict[str, Any], kept: Sequence[Sequence[bool]]
    ) -> list[Prediction]:
        """Answer a dataloader's batch from each video's ``kept`` clips, and select none."""
        records = [sample.record for sample in data["data_samples"]]
        return self._answer(records, _videos(data["inputs"]), [np.array(own) for own in kept])

    @torch.no_grad()
    def forward(
        self, inputs: Sequence[Tensor], data_samples: list[VQADataSample], mode: str = "predict"
    ) -> list[VQADataSample]:
        """Give each sample its ``prediction``, from uint8 ``[K, T, H, W, 3]`` or ``[K, C]``."""
        if mode != "predict":
            raise ValueError("A zero-shot model only predicts.")
        records, videos = [sample.record for sample in data_samples], _videos(inputs)
        scores = [np.ones(len(video)) for video in videos]
        if self.matcher is not None:
            texts = self.matcher.embed_texts([record.question for record in records])
            scores = list(map(evidence_scores, map(self._embedded, videos, texts), texts))
        predictions = self._answer(records, videos, [own > 0.5 for own in scores])
        for sample, prediction, own in zip(data_samples, predictions, scores, strict=True):
            prediction.video, prediction.question = sample.record.video, sample.record.question
            sample.prediction, prediction.clip_times = prediction, sample.clip_times
            if self.matcher is not None:
                prediction.clip_scores = own.tolist()
                if sample.clip_times is not None:
                    prediction.span = evidence_span(list(own > 0.5), list(own), sample.clip_times)
        require_finite(predictions)
        return data_samples

    def test_step(self, data: Any) -> list[VQADataSample]:
        """The frames stay on the CPU, where the models' own processors read them."""
        return self(data["inputs"], data["data_samples"])
