"""Sampling and decoding frames."""

from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from mmvqa.datasets.transforms.mmaction import FrameResults
from mmvqa.errors import UserError, check_choice
from mmvqa.evidence.queries import parse_query
from mmvqa.features.search import VideoSearch
from mmvqa.io.video.frame_times import frame_times
from mmvqa.io.video.reading import read_frames
from mmvqa.io.video.sampling import (
    EQUAL_IN,
    Clips,
    Timeline,
    clips_around,
    frames_at,
    is_uneven,
    sample_clips,
)
from mmvqa.registry import TRANSFORMS

_LEAST_TO_CHOOSE_AMONG = 20
# Even clips will do if they last no more than these seconds, or the evidence is this share of them.
_SHORT_CLIP, _ENOUGH = 1.0, 0.2


@TRANSFORMS.register_module()
class SampleClips:
    """Picks a clip from each of ``num_clips`` equal segments of the video at ``filename``.

    Adds ``frame_indices`` and their ``frame_times``, both ``[K, clip_len]``, and ``clip_times``
    ``[K, 2]``, the segments' seconds. If the record has a ``window``, the segments are of that part
    alone.

    Args:
        num_clips: The number of segments.
        clip_len: The frames in a clip.
        frame_interval: The step between them. With None they are spread over the clip's segment,
            one from each equal part of it.
        random: Centre a clip anywhere in its segment, not in the middle. For training only.
        equal_in: Whether segments are equal in ``"time"`` or in ``"frames"``, if the rate varies.
    """

    def __init__(
        self,
        num_clips: int,
        clip_len: int,
        frame_interval: int | None = 1,
        random: bool = False,
        equal_in: str = "time",
    ) -> None:
        self.in_time = check_choice("equal_in", equal_in, EQUAL_IN) == "time"
        self.shape, self.random = (num_clips, clip_len, frame_interval), random
        self._last: LRUCache[object, np.ndarray] = LRUCache(1)

    def _times(self, results: dict[str, Any]) -> np.ndarray:
        filename = results.get("filename")
        if filename is None:
            raise UserError(f"The video {results['record'].video!r} is missing from the data root.")
        if (times := self._last.get(key := (filename, results.get("stamp")))) is None:
            times = self._last[key] = frame_times(Path(filename))
        return times

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        times, results = self._times(results), results.copy()
        window = getattr(results.get("record"), "window", None)
        timeline = Timeline.of(times, window, self.in_time and is_uneven(times))
        clips = self._sample(results, timeline)
        indices, seconds = timeline.frames[clips.frames], clips.times(timeline.times)
        found = {"frame_indices": indices, "frame_times": times[indices], "clip_times": seconds}
        return results | found

    def _count(self, timeline: Timeline) -> int:
        return self.shape[0]

    def _sample(self, results: dict[str, Any], timeline: Timeline) -> Clips:
        count, (_, length, interval) = self._count(timeline), self.shape
        parts = count * length if interval is None else count
        offsets = np.random.random(parts) if self.random else None
        if interval is not None:
            return sample_clips(len(timeline.frames), count, length, interval, offsets)
        single = sample_clips(len(timeline.frames), parts, offsets=offsets)
        edges = single.segments.reshape(count, -1)
        return Clips(single.frames.reshape(count, length), edges[:, [0, -1]])


@TRANSFORMS.register_module()
class SampleFrames(SampleClips):
    """``SampleClips`` for clips of one frame. With ``fps``, ``num_frames`` is the most."""

    def __init__(
        self,
        num_frames: int,
        random: bool = False,
        equal_in: str = "time",
        fps: float | None = None,
    ) -> None:
        super().__init__(num_frames, clip_len=1, random=random, equal_in=equal_in)
        self.fps = fps

    def _count(self, timeline: Timeline) -> int:
        count = frames_at(self.fps, timeline.times[-1] - timeline.times[0], self.shape[0])
        return min(count, len(timeline.frames)) if self.fps else count


@TRANSFORMS.register_module()
class SearchFrames(SampleFrames):
    """``SampleFrames``, which also adds the question's ``evidence``, from the video's index.

    If even frames would show too little of that, most are taken from it. It also searches the text
    of a ``LoadSubtitles`` that comes before it.

    Args:
        num_frames: How many frames to pick.
        matcher: The config of an ``ImageTextMatcher``. ``prepare_config`` fills in the model's.
        fps: Pick this many a second, up to ``num_frames``. A matcher gets enough to choose among.
        text_model: As for ``--text-model``.
        index_frames: As for ``--index-frames``.
    """

    def __init__(
        self,
        num_frames: int,
        matcher: dict[str, Any] | None = None,
        fps: float | None = None,
        text_model: str | None = None,
        index_frames: int | None = None,
    ) -> None:
        super().__init__(num_frames, fps=fps)
        self.search = None
        if matcher:
            dtype = matcher.get("dtype", "float32")
            self.search = VideoSearch(matcher, text_model, index_frames, dtype)

    def _sample(self, results: dict[str, Any], timeline: Timeline) -> Clips:
        if self.search is None:
            return super()._sample(results, timeline)
        record, times = results["record"], timeline.times
        query = parse_query(record.question, (float(times[0]), float(times[-1])), record.options)
        video = Path(results["filename"]), self._times(results)
        evidence = self.search.evidence(query, *video, results.get("text_tracks", ()))
        results["evidence"] = evidence
        count = max(self._count(timeline), min(_LEAST_TO_CHOOSE_AMONG, self.shape[0]))
        spans, even = evidence.read_spans, sample_clips(len(times) - 1, count)
        (start, end), clip = evidence.span, (times[-1] - times[0]) / count
        # Even frames are the same for all of a video's questions, which then share their work.
        if len(spans) < 2 and (clip <= _SHORT_CLIP or end - start >= clip * count * _ENOUGH):
            return even
        return clips_around(times, spans, count) or even


@TRANSFORMS.register_module()
class DecodeFrames:
    """Decodes ``frame_indices``, and adds ``clips``: uint8 RGB ``[K, clip_len, H, W, 3]``.

    MMAction2's transforms can follow it. They see the same frames as ``imgs``.

    Args:
        decoder: ``"pyav"`` or ``"decord"``.
        max_pixels: Shrink the frames, as each is decoded, to have this many pixels together.
    """

    def __init__(self, decoder: str = "pyav", max_pixels: int | None = None) -> None:
        self.decoder, self.max_pixels = decoder, max_pixels
        self.last: LRUCache[object, np.ndarray] = LRUCache(1)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        file, indices = results["filename"], results["frame_indices"]
        if (key := (file, results.get("stamp"), indices.tobytes())) not in self.last:
            if self.last.maxsize == 1:  # Hundreds of frames must not be held twice.
                self.last.clear()
            self.last[key] = read_frames(file, indices.ravel(), self.decoder, self.max_pixels)
        frames = self.last[key].copy()
        return FrameResults(results, clips=frames.reshape(*indices.shape, *frames.shape[1:]))
