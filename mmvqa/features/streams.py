"""From a video file to its clip features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch

from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.io.cache.store import digest
from mmvqa.io.records import Span
from mmvqa.io.video.frame_times import frame_times
from mmvqa.io.video.reading import DECODERS, pass_frames, sample_video
from mmvqa.io.video.sampling import EQUAL_IN, Clips, Timeline, sample_clips
from mmvqa.io.video.traits import Traits, inspect_video
from mmvqa.messages import quoted
from mmvqa.models.encoders import FeatureExtractor
from mmvqa.models.encoders.pretrained import weights_hash
from mmvqa.registry import MODELS, building

STREAMS = ("appearance", "motion", "matcher")
# What a decoder is called in a cache key. The name changes whenever its frames do.
_DECODER_VERSIONS = {"pyav": "pyav", "decord": "decord 2"}


@dataclass(frozen=True)
class Stream:
    """An extractor, its name for messages, and the ``key`` of all that decides its features."""

    extractor: FeatureExtractor
    name: str
    weights_hash: str
    key: str


@dataclass(frozen=True)
class DecodedClips:
    """What some streams read of one video.

    Attributes:
        path: The video.
        streams: The streams.
        clips: For each, uint8 RGB ``[K, clip_len, H, W, 3]``.
        times: ``[K, 2]``, each clip's seconds.
    """

    path: Path
    streams: Sequence[Stream]
    clips: list[np.ndarray]
    times: np.ndarray


class StreamExtractor:
    """The extractors of a config's ``features``. It reads and writes no cached features.

    Args:
        features_config: ``num_clips``, ``equal_in``, ``appearance``, ``motion`` and ``decoder``.
        device: Where the networks run. By default this process's GPU, if there is one.
    """

    def __init__(
        self, features_config: Mapping[str, Any], device: str | torch.device | None = None
    ) -> None:
        configs = [features_config[name] for name in STREAMS if features_config.get(name)]
        if not configs:
            raise UserError("Set features.appearance or features.motion, or give --features.")
        self.num_clips = features_config["num_clips"]
        self.decoder = features_config.get("decoder", "pyav")
        if self.decoder not in DECODERS:
            raise UserError(f"features.decoder must be one of {DECODERS}, not {self.decoder!r}.")
        self.equal_in = features_config.get("equal_in", "time")
        if self.equal_in not in EQUAL_IN:
            raise UserError(f"features.equal_in must be one of {EQUAL_IN}, not {self.equal_in!r}.")
        self.device = local_device() if device is None else torch.device(device)
        with building():
            self.streams = [self._build(config) for config in configs]

    def _build(self, config: dict[str, Any]) -> Stream:
        extractor: FeatureExtractor = MODELS.build(config)
        extractor.eval()  # Not chained: some toolbox modules' train() returns None.
        weights = weights_hash(extractor)
        sampling = self.num_clips, extractor.clip_len, extractor.frame_interval
        decoder = _DECODER_VERSIONS[self.decoder]
        parts = type(extractor).__name__, weights, decoder, sampling, extractor.describe()
        name = quoted(config.get("name") or config.get("checkpoint") or config["type"])
        return Stream(extractor.to(self.device), name, weights, digest(parts))

    def extract(
        self, path: str | Path, window: Span | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the streams side by side, float32 ``[K, C]``, and the clips' seconds ``[K, 2]``.

        Raises:
            UserError: If the video is unreadable, or its features are not finite.
        """
        decoded = self.decode(Path(path), self.streams, window=window)
        return np.concatenate(self.encode(decoded), 1), decoded.times

    def decode(
        self,
        path: Path,
        streams: Sequence[Stream],
        cancelled: Event | None = None,
        window: Span | None = None,
        known: Traits | None = None,
    ) -> DecodedClips:
        """Read these streams' clips in one pass. Any thread may call this."""
        extractors = [stream.extractor for stream in streams]
        sampled: list[Clips] = []
        shown: list[np.ndarray] = []  # The frames of those clips.
        frames: list[dict[int, np.ndarray]] = []

        def choose(moments: np.ndarray) -> set[int]:
            shapes = ((e.clip_len, e.frame_interval) for e in extractors)
            sampled[:] = [sample_clips(len(moments), self.num_clips, *shape) for shape in shapes]
            shown[:] = [moments[clips.frames] for clips in sampled]
            frames[:] = [{} for _ in extractors]
            return {index for indices in shown for index in indices.ravel().tolist()}

        def keep(index: int, pixels: np.ndarray) -> None:
            for extractor, indices, kept in zip(extractors, shown, frames, strict=True):
                if index in indices:
                    kept[index] = extractor.shrink(pixels)

        steady = self.equal_in == "time" and (known or inspect_video(path)).is_uneven
        if window is None and not steady:  # The count of frames is enough, so one pass will do.
            times = sample_video(
                path, lambda n: choose(np.arange(n)), keep, self.decoder, cancelled
            )
        else:
            timeline = Timeline.of(frame_times(path), window, steady)
            pass_frames(path, choose(timeline.frames), keep, self.decoder, cancelled)
            times = timeline.times
        stacked = [
            np.array([[kept[index] for index in clip] for clip in indices.tolist()])
            for indices, kept in zip(shown, frames, strict=True)
        ]
        return DecodedClips(path, streams, stacked, sampled[0].times(times))

    def encode(self, decoded: DecodedClips) -> list[np.ndarray]:
        """Return each stream's features ``[K, C]``."""
        features = [
            stream.extractor.extract(clips, self.device)
            for stream, clips in zip(decoded.streams, decoded.clips, strict=True)
        ]
        if not all(np.isfinite(values).all() for values in features):
            raise UserError(f"The features of {decoded.path} are not finite.")
        return features
