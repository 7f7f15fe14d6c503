"""Extracting the features that the cache lacks."""

import os
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event

from mmengine import Config, ConfigDict

from mmvqa.devices import keep_freed_memory
from mmvqa.errors import UserError
from mmvqa.features.sources import Faults, Videos, VideoSource, set_feature_loader
from mmvqa.features.streams import DecodedClips, Stream, StreamExtractor, stream_configs
from mmvqa.io.cache.store import cache_root, read_entry, share_work, tidy, write_entry
from mmvqa.io.cache.videos import entry_path, fingerprint
from mmvqa.progress import progress

# A GPU outruns one decoder. On a CPU the network is far slower, and needs the cores.
_GPU_DECODERS = 4


class ExtractedFeatures(VideoSource):
    """The streams of a config's ``features``, extracted once and then read from the cache."""

    def __init__(self, features: ConfigDict) -> None:
        stream_configs(features)
        self.features = features
        self.streams: list[Stream] = []
        self.widths: dict[str, int] = {}

    def _lacking(self, content: str) -> list[Stream]:
        lacking = []
        for stream in self.streams:
            if (entry := read_entry(entry_path(stream.key, content))) is None:
                lacking.append(stream)
            else:
                self.widths[stream.key] = entry["features"].shape[1]
        return lacking

    def load(self, videos: Videos) -> Faults:
        return self.fill(videos, StreamExtractor(self.features))

    def fill(self, videos: Videos, extractor: StreamExtractor) -> Faults:
        """Do the work of ``load`` with networks that are already built."""
        self.streams = extractor.streams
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
        paths = {content: next(iter(copies.values())) for content, copies in waiting.items()}
        for content, fault in self._extract(paths, extractor).items():
            faults |= dict.fromkeys(waiting[content], fault)
        return faults

    def _extract(self, paths: Mapping[str, Path], extractor: StreamExtractor) -> dict[str, str]:
        """Cache each content's features, decoding the next videos while the networks run."""
        if not paths:
            return {}
        tidy(cache_root() / "fingerprints")
        for stream in self.streams:
            tidy(entry_path(stream.key, "any").parent)
        keep_freed_memory()
        decoders = 1 if extractor.device.type == "cpu" else min(_GPU_DECODERS, os.cpu_count() or 1)
        pool, cancelled = ThreadPoolExecutor(decoders), Event()
        decoding: dict[str, Future[DecodedClips]] = {}
        faults = {}

        def start(content: str) -> None:
            if streams := self._lacking(content):
                decoding[content] = pool.submit(
                    extractor.decode, paths[content], streams, cancelled
                )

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
                self.widths[stream.key] = features.shape[1]

        try:
            description = f"Extracting features from {len(paths)} videos"
            share_work(description, list(paths), finish, start, ahead=decoders)
        finally:  # No thread may be left when a dataloader forks.
            cancelled.set()
            pool.shutdown(cancel_futures=True)
        return faults

    def write_to(self, cfg: Config) -> None:
        cfg.model.video_channels = [self.widths[stream.key] for stream in self.streams]
        cfg.features.weights_hashes = [stream.weights_hash for stream in self.streams]
        set_feature_loader(cfg, cache_keys=[stream.key for stream in self.streams])
