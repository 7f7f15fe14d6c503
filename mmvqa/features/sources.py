"""Where a model's videos come from: the pixels themselves, feature files, or the cache."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmvqa.errors import UserError
from mmvqa.io.cache.store import read_entry
from mmvqa.io.cache.videos import entry_path, footage_key
from mmvqa.io.feature_files import FeatureFiles
from mmvqa.io.records import Span, Windows
from mmvqa.io.video.frame_times import cache_frame_times, frame_times, window_fault
from mmvqa.messages import quoted
from mmvqa.progress import progress

Videos = Mapping[str, Path | None]
"""Each video's id and file."""

Faults = dict[str, str]
"""Each unusable video's id and what is wrong with it."""

Features = tuple[np.ndarray, np.ndarray | None]
"""The streams side by side, float32 ``[K, C]``, and the clips' seconds ``[K, 2]`` if known."""


class VideoSource:
    """Videos that the pipeline decodes itself.

    Attributes:
        widths: The model's ``video_channels``, given by a trained model or found by ``load``.
        advice: How to fix a video that cannot be used.
    """

    widths: Sequence[int] = (3,)
    advice = "Put a readable copy of each under the data root."

    def find_missing(self, videos: Videos) -> Faults:
        """Return the faults that take no time to find."""
        return {video: "no file found" for video, path in videos.items() if path is None}

    def is_loaded(self, path: Path) -> bool:
        """Say whether an earlier run's features show that a video can be read."""
        return False

    def load(self, videos: Videos, windows: Windows | None = None) -> Faults:
        """Read every video once, ahead of a run, and return the other faults."""
        paths = {video: path for video, path in videos.items() if path is not None}
        unreadable, faults = cache_frame_times(set(paths.values())), {}
        for video, path in paths.items():
            fault = unreadable.get(path)
            if not fault and windows and video in windows:
                fault = window_fault(path, windows[video], frame_times(path))
            if fault:
                faults[video] = fault
        return faults


class FeatureSource(VideoSource, ABC):
    """What ``LoadFeatures`` reads.

    Attributes:
        arguments: Those with which ``LoadFeatures`` finds the same features, after ``load``.
        weights_hashes: The hash of each extractor's weights, if there are extractors.
    """

    arguments: dict[str, Any]
    weights_hashes: list[str] | None = None

    @abstractmethod
    def read(self, video: str, path: Path | None, window: Span | None = None) -> Features:
        """Return a video's features, or raise a UserError. With times, they are the window's."""


class PrecomputedFeatures(FeatureSource):
    """Feature files. ``streams`` picks among their streams."""

    advice = "Give --features the files of every split and every stream."

    def __init__(self, files: str | Sequence[str | Path], streams: Sequence[int] | None) -> None:
        paths = [str(Path(file).absolute()) for file in ([files] if type(files) is str else files)]
        self.files, self.streams, self.widths = FeatureFiles(paths), streams, []
        self.arguments = {"files": paths, "streams": streams}

    def find_missing(self, videos: Videos) -> Faults:
        return {}

    def load(self, videos: Videos, windows: Windows | None = None) -> Faults:
        faults, widths = {}, {}
        with progress("Checking features", len(videos), transient=True) as show:
            for done, video in enumerate(videos, 1):
                try:
                    widths[video] = tuple(stream.shape[1] for stream in self.files.read(video))
                except UserError as error:
                    faults[video] = str(error)
                show(done)
        # The most streams win over the most videos: a forgotten file is the likelier mistake.
        counts = Counter(widths.values())
        usual = max(counts, key=lambda found: (len(found), counts[found]), default=())
        if usual and not self.widths:
            self.widths = self._kept(usual)
            if not self.widths or len(self.widths) != len(self.streams or usual):
                raise UserError(
                    f"features.streams is {self.streams}, but the files hold {len(usual)} "
                    "stream(s), counted from 0."
                )
        return faults | {
            video: f"streams of widths {list(found)}, where others have {list(usual)}"
            for video, found in widths.items()
            if found != usual
        }

    def _kept(self, streams: Sequence[Any]) -> list[Any]:
        numbers = range(len(streams)) if self.streams is None else self.streams
        return [streams[number] for number in numbers if 0 <= number < len(streams)]

    def read(self, video: str, path: Path | None, window: Span | None = None) -> Features:
        try:
            streams = self._kept(self.files.read(video))
        except UserError as error:
            raise UserError(
                f"The video {quoted(video)} has no usable features: {error}. With --features, a "
                "video is named by its id in those files, not by a file of its own."
            ) from error
        if self.widths and (widths := [stream.shape[1] for stream in streams]) != self.widths:
            raise UserError(
                f"This model needs feature streams of widths {self.widths}, and {quoted(video)} "
                f"has {widths}. Give --features the files of every stream that it was trained on."
            )
        return np.concatenate(streams, 1, dtype=np.float32), None


class CachedFeatures(FeatureSource):
    """The cached streams of these keys. Dataloader workers read them, and build no network."""

    def __init__(self, keys: Sequence[str], equal_in: str = "time") -> None:
        self.keys, self.in_time = keys, equal_in == "time"
        self.arguments = {"cache_keys": keys} | ({} if self.in_time else {"equal_in": equal_in})

    def read(self, video: str, path: Path | None, window: Span | None = None) -> Features:
        if path is None:
            raise UserError(f"The video {video!r} is missing from the data root.")
        content = footage_key(path, window, self.in_time)
        entries = [entry for key in self.keys if (entry := read_entry(entry_path(key, content)))]
        if len(entries) < len(self.keys):
            return self.extract(path, window)
        return np.concatenate([entry["features"] for entry in entries], 1), entries[0]["times"]

    def extract(self, path: Path, window: Span | None) -> Features:
        """Return the features of a video that the cache lacks."""
        raise UserError(
            f"The cache has no valid features for {path}: the video or the cache has changed "
            "since the config was prepared. `mmvqa prepare CONFIG` extracts them."
        )
