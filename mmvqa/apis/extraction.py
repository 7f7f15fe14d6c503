"""Extracting the features that the cache lacks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mmengine import Config, ConfigDict

from mmvqa.apis.videos import Faults, Videos, VideoSource, local_device, set_feature_loader
from mmvqa.errors import UserError
from mmvqa.io.cache.store import digest, read_entry, share_work, write_entry
from mmvqa.io.cache.videos import entry_path, fingerprint
from mmvqa.io.sampling import sample_clips
from mmvqa.io.video import DECODERS, read_frames, scan_video
from mmvqa.models.encoders import FeatureExtractor
from mmvqa.models.encoders.pretrained import weights_hash
from mmvqa.progress import progress
from mmvqa.registry import MODELS

_STREAMS = ("appearance", "motion")


@dataclass(frozen=True)
class _Stream:
    extractor: FeatureExtractor
    weights_hash: str
    key: str


class ExtractedFeatures(VideoSource):
    """The streams of a config's ``features``, extracted once and then read from the cache."""

    def __init__(self, features: ConfigDict) -> None:
        self.num_clips, self.decoder = features.num_clips, features.get("decoder", "pyav")
        self.configs = [features[name] for name in _STREAMS if features.get(name)]
        if not self.configs:
            raise UserError("Set features.appearance or features.motion, or give --features.")
        if self.decoder not in DECODERS:
            raise UserError(f"features.decoder must be one of {DECODERS}, not {self.decoder!r}.")
        self.streams: list[_Stream] = []
        self.widths: dict[str, int] = {}

    def _build(self, config: ConfigDict) -> _Stream:
        extractor: FeatureExtractor = MODELS.build(config)
        extractor.eval()  # Not chained: some toolbox modules' train() returns None.
        weights = weights_hash(extractor)
        sampling = self.num_clips, extractor.clip_len, extractor.frame_interval
        parts = type(extractor).__name__, weights, self.decoder, sampling, extractor.describe()
        return _Stream(extractor.to(local_device()), weights, digest(parts))

    def _lacking(self, content: str) -> list[_Stream]:
        lacking = []
        for stream in self.streams:
            if (entry := read_entry(entry_path(stream.key, content))) is None:
                lacking.append(stream)
            else:
                self.widths[stream.key] = entry["features"].shape[1]
        return lacking

    def _decode(self, path: Path, streams: list[_Stream]) -> tuple[list[np.ndarray], np.ndarray]:
        """Return each stream's clips ``[K, clip_len, H, W, 3]``, from one read, and their times."""
        times = scan_video(path)
        sampled = [
            sample_clips(len(times) - 1, self.num_clips, e.clip_len, e.frame_interval)
            for e in (stream.extractor for stream in streams)
        ]
        wanted = np.unique(np.concatenate([clips.frames.ravel() for clips in sampled]))
        frames = read_frames(path, wanted.tolist(), self.decoder)
        return [frames[wanted.searchsorted(c.frames)] for c in sampled], sampled[0].times(times)

    def load(self, videos: Videos) -> Faults:
        self.streams = [self._build(config) for config in self.configs]
        faults: Faults = {}
        waiting: dict[str, dict[str, Path]] = {}  # Videos with one content share their entries.
        with progress("Checking the feature cache", len(videos), transient=True) as show:
            for done, (video, path) in enumerate(videos.items(), 1):
                assert path is not None
                try:
                    content = fingerprint(path)
                except UserError as error:
                    faults[video] = str(error)
                    continue
                if self._lacking(content):
                    waiting.setdefault(content, {})[video] = path
                show(done)

        def extract(content: str) -> None:
            if not (streams := self._lacking(content)):
                return
            path = next(iter(waiting[content].values()))
            try:
                decoded, times = self._decode(path, streams)
            except UserError as error:
                faults.update(dict.fromkeys(waiting[content], str(error)))
                return
            for stream, clips in zip(streams, decoded, strict=True):
                features = stream.extractor.extract(clips, local_device())
                if not np.isfinite(features).all():
                    faults.update(dict.fromkeys(waiting[content], "its features are not finite"))
                    return
                write_entry(entry_path(stream.key, content), {"features": features, "times": times})
                self.widths[stream.key] = features.shape[1]

        share_work(f"Extracting features from {len(waiting)} videos", list(waiting), extract)
        return faults

    def write_to(self, cfg: Config) -> None:
        cfg.model.video_channels = [self.widths[stream.key] for stream in self.streams]
        cfg.features.weights_hashes = [stream.weights_hash for stream in self.streams]
        set_feature_loader(cfg, cache_keys=[stream.key for stream in self.streams])
