"""IGV's causal scene with a pretrained indicator: choose the evidence, and answer from it alone."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress, pairwise
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseModel
from scipy.special import softmax
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.evidence.choice import Evidence, choose_evidence
from mmvqa.evidence.hits import Search
from mmvqa.evidence.premises import subject_of
from mmvqa.evidence.queries import parse_query
from mmvqa.evidence.readout import chosen_at, clip_scores, describe, quotes_of
from mmvqa.evidence.tracks import Track
from mmvqa.io.predictions import NOTHING_MATCHES, Prediction, Quote, require_finite, with_shares
from mmvqa.io.records import Record, Span
from mmvqa.io.subtitles import Cue, as_lines
from mmvqa.io.video.sampling import frames_at, sample_clips
from mmvqa.models.methods.readout import TOP_ANSWERS
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.hub import is_hub_model
from mmvqa.models.pretrained.hub_reader import HubReader
from mmvqa.models.pretrained.matcher import ImageTextMatcher
from mmvqa.models.pretrained.reader import Reader, is_scored, prediction_of, question_for
from mmvqa.registry import MODELS
from mmvqa.structures import VQADataSample
from mmvqa.structures.rotations import MAX_ROTATED

# Turns cosine similarities into logits, where the matcher answers by itself.
_MATCH_SCALE = 20.0

Video = list[Frame] | np.ndarray
"""One frame for each clip, or features ``[K, C]``."""


def _spans(sample: VQADataSample, count: int) -> Sequence[Span]:
    """Return the seconds that each clip stands for. Another video's clips take this one's time."""
    spans = sample.get("frame_spans") or sample.clip_times or [(0.0, 0.0)]
    if len(spans) == count:
        return spans
    return list(pairwise(np.linspace(spans[0][0], spans[-1][1], count + 1).tolist()))


def _times(sample: VQADataSample, count: int) -> Sequence[float]:
    """Return when each clip's middle frame is shown."""
    if len(times := sample.get("frame_times") or ()) == count:
        return times
    return [(start + end) / 2 for start, end in _spans(sample, count)]


def _clock(sample: VQADataSample, count: int) -> tuple[Sequence[Span], Sequence[float]]:
    """Return the clips' spans and times. Where those are unknown, each clip takes a second."""
    if _has_times(sample):
        return _spans(sample, count), _times(sample, count)
    return list(pairwise(map(float, range(count + 1)))), [clip + 0.5 for clip in range(count)]


def _has_times(sample: VQADataSample) -> bool:
    return bool(sample.get("frame_spans") or sample.clip_times)


def _videos(inputs: Sequence[Tensor], samples: Sequence[VQADataSample]) -> list[Video]:
    videos: list[Video] = []
    times = list(map(_times, samples, map(len, inputs)))
    for row, clips in enumerate(inputs):
        before = inputs[row - 1]
        if row and times[row] == times[row - 1] and (clips is before or clips.equal(before)):
            videos.append(videos[-1])
        elif clips.ndim == 2:
            videos.append(torch.nn.functional.normalize(clips.float(), dim=-1).numpy())
        else:
            videos.append(list(map(Frame.of, clips.numpy()[:, clips.shape[1] // 2], times[row])))
    return videos


def _shown(frames: Sequence[Frame]) -> tuple[object, ...]:
    return tuple((f.key, f.time, f.interval, f.duration) for f in frames)


def _is_in(cue: Cue, quote: Quote) -> bool:
    """A quote's times are cut to the window that was searched."""
    return cue.text == quote[2] and cue.start <= quote[0] <= cue.end


def _filled(record: Record) -> list[str]:
    return list(filter(None, record.options or ()))


def _choose(record: Record, logits: Sequence[float]) -> Prediction:
    """``logits`` are those of the options that are not empty."""
    found = iter(softmax(list(map(float, logits))).tolist())
    shares = [next(found) if option else 0.0 for option in record.options or ()]
    chosen = with_shares(Prediction(record.id), record, shares)
    if len(shares) > MAX_ROTATED:  # The repairs need them all, but only of a shorter list.
        chosen.top = (chosen.top or [])[:TOP_ANSWERS]
    return chosen


@MODELS.register_module()
class ZeroShot(BaseModel):
    """Answers open and multiple-choice questions with pretrained models, and no training.

    Args:
        reader: The config of a ``Reader``. With None, the matcher picks the option that is most
            like the evidence, and an open question gets evidence alone.
        evidence: The config of an ``ImageTextMatcher``. With None, the whole video is read.
        num_frames: The most frames that the reader gets. They are spread over the evidence.
        dtype: ``"float32"``, ``"bfloat16"``, ``"float16"`` or ``"int8"``, for the parts that are
            Hugging Face models. ``prepare_config`` fills in the one that suits the device.
        fps: Give the reader this many frames a second, up to ``num_frames``.
        subtitle_characters: The most of any subtitles that a prompt has. Those nearest to the
            frames are kept.
    """

    def __init__(
        self,
        reader: dict[str, Any] | None,
        evidence: dict[str, Any] | None = None,
        num_frames: int = 4,
        dtype: str | None = None,
        fps: float | None = None,
        subtitle_characters: int = 8000,
    ) -> None:
        super().__init__()
        if not reader and not evidence:
            raise UserError("This model has no reader, so it cannot do without its evidence.")
        self.num_frames, precision = num_frames, {"dtype": dtype or "float32"}
        self.fps, self.subtitle_characters = fps, subtitle_characters

        def build(part: dict[str, Any] | None) -> Any:
            return MODELS.build(precision | part if is_hub_model(part) else part) if part else None

        self.matcher: ImageTextMatcher | None = build(evidence)
        self.reader: Reader | None = build(reader)
        self._known: dict[object, Prediction] | None = None

    def _embedded(self, video: Video, question: np.ndarray) -> np.ndarray:
        assert self.matcher is not None
        clips = self.matcher.embed_frames(video) if isinstance(video, list) else video
        if clips.shape[1] != len(question):
            raise UserError(
                f"The features are {clips.shape[1]} wide, and the texts of {self.matcher.name} "
                f"{len(question)}. Name the model that made the features with --evidence-model."
            )
        return clips

    def _evidence(self, sample: VQADataSample, video: Video) -> Evidence | None:
        """Take what the index gave, or else choose among the clips themselves."""
        if self.matcher is None:
            return None
        if (evidence := sample.get("evidence")) is None:
            record, spans = sample.record, np.array(_clock(sample, len(video))[0])
            whole = float(spans.min()), float(spans.max())
            query = parse_query(record.question, whole, record.options, _has_times(sample))
            searches = [*sample.get("text_searches", ())]
            if query.texts:
                embed = self.matcher.embed_apart
                if (clips := sample.get("clip_vectors")) is None:
                    clips = self._embedded(video, embed([subject_of(query.texts[0])])[0])
                searches.append(Search.of(Track(spans, clips, self.matcher.scale), query, embed))
            evidence = choose_evidence(query, searches)
        return replace(evidence, read=evidence.read[: self.num_frames])

    def _match(self, record: Record, video: Video, keep: np.ndarray) -> Prediction:
        if not record.options or self.matcher is None:
            return Prediction(record.id)
        texts = self.matcher.embed_texts([f"{record.question} {text}" for text in _filled(record)])
        matches = self._embedded(video, texts[0])[keep] @ texts.T
        return _choose(record, _MATCH_SCALE * matches.sum(0) / max(len(matches), 1))

    @torch.no_grad()
    def _read(
        self, frames: Sequence[Frame], asked: Sequence[tuple[Record, str]], scored: bool
    ) -> list[Prediction]:
        """Answer questions, each with its subtitles, about the same frames."""
        if (known := self._known) is None or not isinstance(self.reader, HubReader):
            return self._ask(frames, asked, scored)
        seen = _shown(frames) if self.reader.sees_order else sorted(f.key for f in frames)
        keys = [(*seen, r.id, r.question, r.options, lines, scored) for r, lines in asked]
        if lacking := {key: one for key, one in zip(keys, asked, strict=True) if key not in known}:
            answers = self._ask(frames, list(lacking.values()), scored)
            known.update(zip(lacking, answers, strict=True))
        return [replace(known[key]) for key in keys]

    @contextmanager
    def _remembering(self) -> Iterator[None]:
        """Ask a local model no question twice about the same frames, as many probes would."""
        self._known = {}
        try:
            yield
        finally:
            self._known = None

    def _ask(
        self, frames: Sequence[Frame], asked: Sequence[tuple[Record, str]], scored: bool
    ) -> list[Prediction]:
        reader, records = self.reader, [record for record, _ in asked]
        assert reader is not None
        questions = [question_for(reader, record, scored, lines) for record, lines in asked]
        if scored:
            scores = reader.score(frames, questions, list(map(_filled, records)))
            return [_choose(*pair) for pair in zip(records, scores, strict=True)]
        replies = reader.generate(frames, questions)
        return [prediction_of(reader, *pair) for pair in zip(records, replies, strict=True)]

    def _frames(self, sample: VQADataSample, video: Video, keep: np.ndarray) -> list[Frame]:
        if not isinstance(video, list):
            raise UserError("A reader needs frames. For features, set model.reader=None.")
        if not (kept := np.flatnonzero(keep)).size:
            assert self.reader is not None
            return [Frame.of(np.zeros_like(video[0].pixels))] if self.reader.needs_frames else []
        spans = _spans(sample, len(video))
        seconds = math.fsum(end - start for start, end in set(compress(spans, keep)))
        count = min(frames_at(self.fps, seconds, self.num_frames), len(kept))
        timing = {"interval": seconds / count, "duration": spans[-1][1]}
        spread = sample_clips(len(kept), count).frames[:, 0]
        return [replace(video[clip], **timing) for clip in kept[spread]]

    def _subtitles(
        self, sample: VQADataSample, frames: list[Frame], keep: np.ndarray, quotes: Sequence[Quote]
    ) -> str:
        """Return the quotes, and the lines of the clips that are kept, as far as there is room."""
        cues = sample.get("subtitles") or ()
        if cues and not keep.all():
            kept = list(compress(_spans(sample, len(keep)), keep))
            cues = [c for c in cues if any(c.start < end and c.end >= start for start, end in kept)]
        quoted = [c for c in sample.get("subtitles") or () if any(_is_in(c, q) for q in quotes)]
        times = [frame.time for frame in frames] + [cue.start for cue in quoted]
        return "\n".join(as_lines(dict.fromkeys([*quoted, *cues]), times, self.subtitle_characters))

    def _answer(
        self,
        samples: Sequence[VQADataSample],
        videos: Sequence[Video],
        kept: Sequence[np.ndarray],
        quotes: Sequence[Sequence[Quote]],
    ) -> list[Prediction]:
        records = [sample.record for sample in samples]
        if self.reader is None:
            return list(map(self._match, records, videos, kept))
        frames = list(map(self._frames, samples, videos, kept))
        asked = list(zip(records, map(self._subtitles, samples, frames, kept, quotes), strict=True))
        scored = [s.get("scored") or is_scored(self.reader, s.record) for s in samples]
        groups: dict[object, list[int]] = {}  # Questions of one kind about the same frames.
        for row, record in enumerate(records):
            key = _shown(frames[row]), bool(record.options), scored[row]
            groups.setdefault(key, []).append(row)
        if isinstance(self.reader, HubReader):
            self.reader._look_at([frame for rows in groups.values() for frame in frames[rows[0]]])
        size, threads = self.reader.batch_size, self.reader.parallel
        calls = [
            rows[at : at + size] for rows in groups.values() for at in range(0, len(rows), size)
        ]

        def call(rows: list[int]) -> list[tuple[int, Prediction]]:
            answers = self._read(frames[rows[0]], [asked[row] for row in rows], scored[rows[0]])
            return list(zip(rows, answers, strict=True))

        if threads == 1:
            parts = list(map(call, calls))
        else:  # Unlike an executor's threads, these do not keep Ctrl-C waiting for a hung request.
            with ThreadPool(min(threads, len(calls))) as pool:
                parts = pool.map(call, calls, chunksize=1)
        found = dict(pair for part in parts for pair in part)
        return [found[row] for row in range(len(records))]

    @torch.no_grad()
    def predict_from(
        self, data: dict[str, Any], kept: Sequence[Sequence[bool]]
    ) -> list[Prediction]:
        """Answer a dataloader's batch from each video's ``kept`` clips, and select none."""
        samples = data["data_samples"]
        videos = _videos(data["inputs"], samples)
        return self._answer(samples, videos, list(map(np.array, kept)), [()] * len(samples))

    @torch.no_grad()
    def forward(
        self, inputs: Sequence[Tensor], data_samples: list[VQADataSample], mode: str = "predict"
    ) -> list[VQADataSample]:
        """Give each sample its ``prediction``, from uint8 ``[K, T, H, W, 3]`` or ``[K, C]``."""
        if mode != "predict":
            raise ValueError("A zero-shot model only predicts.")
        videos = _videos(inputs, data_samples)
        found = list(map(self._evidence, data_samples, videos))
        times = [_clock(s, len(video))[1] for s, video in zip(data_samples, videos, strict=True)]
        kept = [
            chosen_at(evidence, at) if evidence else np.ones(len(at), bool)
            for evidence, at in zip(found, times, strict=True)
        ]
        quotes = [quotes_of(evidence) if evidence else [] for evidence in found]
        predictions = self._answer(data_samples, videos, kept, quotes)
        for sample, prediction, evidence, at in zip(
            data_samples, predictions, found, times, strict=True
        ):
            prediction.video, prediction.question = sample.record.video, sample.record.question
            sample.prediction, prediction.clip_times = prediction, sample.clip_times
            if evidence is not None:
                prediction.clip_scores = clip_scores(evidence, at)
                describe(prediction, evidence)
                if sample.clip_times is None:  # Its seconds are made up.
                    prediction.span, prediction.moments = None, None if evidence.hits != [] else []
                    prediction.note = NOTHING_MATCHES if evidence.hits == [] else None
        require_finite(predictions)
        return data_samples

    def test_step(self, data: Any) -> list[VQADataSample]:
        """The frames stay on the CPU, where the models' own processors read them."""
        return self(data["inputs"], data["data_samples"])
