"""Where a config's videos come from: feature files, the extractors, or the pixels themselves."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config, ConfigDict

from mmvqa.config.splits import dataset_configs
from mmvqa.errors import UserError
from mmvqa.io.feature_files import FeatureFiles
from mmvqa.io.video.frame_times import cache_frame_times
from mmvqa.progress import progress

Videos = Mapping[str, Path | None]
"""Each video's id and file."""

Faults = dict[str, str]
"""Each unusable video's id and what is wrong with it."""


class VideoSource(ABC):
    """Makes sure that every video can be read, before a run starts."""

    advice = "Put a readable copy of each under the data root."

    def find_missing(self, videos: Videos) -> Faults:
        """Return the faults that take no time to find."""
        return {video: "no file found" for video, path in videos.items() if path is None}

    @abstractmethod
    def load(self, videos: Videos) -> Faults:
        """Read every video once, and return the other faults."""

    @abstractmethod
    def write_to(self, cfg: Config) -> None:
        """Fill in the model's ``video_channels`` and the pipelines' settings."""


def set_feature_loader(cfg: Config, **settings: Any) -> None:
    """Give every ``LoadFeatures`` step these settings, in place of any it had."""
    for _, dataset in dataset_configs(cfg):
        dataset.pipeline = [
            {"type": step["type"], **settings}
            if str(step["type"]).removeprefix("mmvqa.") == "LoadFeatures"
            else step
            for step in dataset.pipeline
        ]


class PrecomputedFeatures(VideoSource):
    advice = "Give --features the files of every split and every stream."

    def __init__(self, features: ConfigDict) -> None:
        paths = [features.files] if isinstance(features.files, str) else features.files
        self.paths = [str(Path(path).absolute()) for path in paths]
        self.files = FeatureFiles(self.paths)
        self.streams = features.get("streams")
        self.widths: tuple[int, ...] = ()

    def find_missing(self, videos: Videos) -> Faults:
        return {}

    def load(self, videos: Videos) -> Faults:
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
        self.widths = max(counts, key=lambda found: (len(found), counts[found]), default=())
        return faults | {
            video: f"streams of widths {list(found)}, where others have {list(self.widths)}"
            for video, found in widths.items()
            if found != self.widths
        }

    def write_to(self, cfg: Config) -> None:
        streams = range(len(self.widths)) if self.streams is None else self.streams
        if not streams or not set(streams) <= set(range(len(self.widths))):
            raise UserError(
                f"features.streams is {self.streams}, but the files hold {len(self.widths)} "
                "stream(s), counted from 0."
            )
        cfg.model.video_channels = [self.widths[stream] for stream in streams]
        cfg.features.update(files=self.paths, weights_hashes=None)
        set_feature_loader(cfg, files=self.paths, streams=self.streams)


class Pixels(VideoSource):
    """Videos that the pipeline decodes, for a config without ``features``."""

    def load(self, videos: Videos) -> Faults:
        faults = cache_frame_times({path for path in videos.values() if path is not None})
        return {video: faults[path] for video, path in videos.items() if path in faults}

    def write_to(self, cfg: Config) -> None:
        cfg.model.video_channels = [3]
