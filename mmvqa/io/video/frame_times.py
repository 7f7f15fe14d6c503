"""Each video's frame times, cached, since finding them means reading the whole file."""

import warnings
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from mmvqa.errors import UserError
from mmvqa.io.cache.store import cache_root, digest, read_entry, share_work, write_entry
from mmvqa.io.cache.videos import footage_key
from mmvqa.io.records import Span
from mmvqa.io.video.folders import stated_rate
from mmvqa.io.video.reading import scan_video
from mmvqa.io.video.sampling import frames_in


def _entry(video: Path) -> Path:
    return cache_root() / "frames" / f"{footage_key(video)}.safetensors"


def frame_times(video: Path) -> np.ndarray:
    """Return what ``scan_video`` does, from the cache if it is there."""
    entry = read_entry(_entry(video))
    return scan_video(video) if entry is None else entry["times"]


def keep_frame_times(video: Path) -> None:
    """Scan a video into the cache, unless it is there."""
    if read_entry(entry := _entry(video)) is None:
        write_entry(entry, {"times": scan_video(video)})


def window_fault(video: Path, windows: Iterable[Span | None], times: np.ndarray) -> str | None:
    """Say what is wrong with a video's windows, if anything is."""
    if video.is_dir() and stated_rate(video) is None:
        warnings.warn(
            "A folder of frames counts as one frame a second, and its questions' windows are "
            "read on that clock. For another rate, such as 3, put the folders in one named "
            "frames_fps3.",
            stacklevel=2,
        )
    try:
        for window in windows:
            frames_in(window, times)
    except UserError as error:
        return str(error)
    return None


def cache_frame_times(videos: Collection[Path]) -> dict[Path, str]:
    """Scan the videos that the cache lacks, and return what is wrong with each unreadable one."""
    names, faults = {digest(["frames", video.absolute()]): video for video in videos}, {}

    def scan(name: str) -> None:
        try:
            entry = _entry(names[name])
            times = scan_video(names[name]) if read_entry(entry) is None else None
        except UserError as error:
            faults[names[name]] = str(error)
            return
        if times is not None:
            write_entry(entry, {"times": times})

    share_work(f"Checking {len(names)} videos", list(names), scan)
    return faults
