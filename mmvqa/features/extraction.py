"""Extracting the features that the cache lacks."""

import os
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import torch

from mmvqa.devices import keep_freed_memory
from mmvqa.errors import UserError
from mmvqa.features import sources
from mmvqa.features.sources import CachedFeatures, Faults, Features, Videos, VideoSource
from mmvqa.features.streams import DecodedClips, Stream, StreamExtractor
from mmvqa.io.cache.store import cache_root, read_entry, share_work, tidy, write_entry
from mmvqa.io.cache.videos import entry_path, footage_key, traits
from mmvqa.io.records import Span, Windows
from mmvqa.progress import progress

# A GPU outruns one decoder. On a CPU the network is far slower, and needs the cores.
_GPU_DECODERS = 4

Footage = tuple[Path, Span | None]


class ExtractedFeatures(CachedFeatures):
    """The cache, and the extractors for what it lacks. Only ``load`` adds to the cache."""

    def __init__(self, extractor: StreamExtractor) -> None:
        super().__init__([stream.key for stream in extractor.streams], extractor.equal_in)
        self.extractor = extractor
        self.weights_hashes = [stream.weights_hash for stream in extractor.streams]

    def extract(self, path: Path, window: Span | None) -> Features:
        return self.extractor.extract(path, window)

    def _lacking(self, content: str) -> list[Stream]:
        return [s for s in self.extractor.streams if not read_entry(entry_path(s.key, content))]

    def is_loaded(self, path: Path) -> bool:
        with suppress(UserError):
            return not self._lacking(footage_key(path, None, self.in_time))
        return False

    def load(self, videos: Videos, windows: Windows | None = None) -> Faults:
        windows = windows or {}
        # A window's frames are found by their times, which are read once for the whole video.
        trimmed = {video: path for video, path in videos.items() if video in windows}
        faults = VideoSource.load(self, trimmed, windows) if trimmed else {}
        keys: dict[str, list[str]] = {}
        waiting: dict[str, Footage] = {}  # Videos with one content share their entries.
        with progress("Checking the feature cache", len(videos), transient=True) as show:
            for done, (video, path) in enumerate(videos.items(), 1):
                assert path is not None
                parts = () if video in faults else windows.get(video, [None])
                try:
                    by_key = {footage_key(path, part, self.in_time): (path, part) for part in parts}
                except UserError as error:
                    faults[video] = str(error)
                    continue
                keys[video] = list(by_key)
                waiting |= {key: footage for key, footage in by_key.items() if self._lacking(key)}
                show(done)
        failed = self._fill(waiting)
        faults |= {video: failed[key] for video in keys for key in keys[video] if key in failed}
        if good := next((keys[video][0] for video in keys if video not in faults), None):
            entries = (read_entry(entry_path(key, good)) for key in self.keys)
            self.widths = [entry["features"].shape[1] for entry in entries if entry]
        return faults

    def _fill(self, paths: Mapping[str, Footage]) -> dict[str, str]:
        """Cache each content's features, decoding the next videos while the networks run."""
        if not paths:
            return {}
        tidy(cache_root() / "fingerprints")
        for key in self.keys:
            tidy(entry_path(key, "any").parent)
        extractor = self.extractor
        keep_freed_memory()
        decoders = 1 if extractor.device.type == "cpu" else min(_GPU_DECODERS, os.cpu_count() or 1)
        pool, cancelled = ThreadPoolExecutor(decoders), Event()
        decoding: dict[str, Future[DecodedClips]] = {}
        faults = {}

        def start(content: str) -> None:
            if streams := self._lacking(content):
                path, window = paths[content]
                arguments = path, streams, cancelled, window, traits(path)
                decoding[content] = pool.submit(extractor.decode, *arguments)

        def finish(content: str) -> None:
            if content not in decoding:
                return
            try:
                decoded = decoding.pop(content).result()
                extracted = extractor.encode(decoded)
            except UserError as error:
                faults[content] = str(error)
                return
            for stream, features in zip(decoded.streams, extracted, strict=True):
                arrays = {"features": features, "times": decoded.times}
                write_entry(entry_path(stream.key, content), arrays)

        try:
            description = f"Extracting features from {len(paths)} videos"
            share_work(description, list(paths), finish, start, ahead=decoders)
        finally:  # No thread may be left when a dataloader forks.
            cancelled.set()
            pool.shutdown(cancel_futures=True)
        return faults


def video_source(
    features: Mapping[str, Any] | None, device: torch.device | None = None
) -> VideoSource:
    """Return the source that a config's ``features`` describe."""
    if features is None:
        return VideoSource()
    if features.get("files"):
        return sources.PrecomputedFeatures(features["files"], features.get("streams"))
    return ExtractedFeatures(StreamExtractor(features, device))
