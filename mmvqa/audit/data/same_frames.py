"""Videos of which one shows the other's frames: in any order, after others, or beside them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from mmvqa.errors import UserError
from mmvqa.evaluation.sources import MAX_COPIES, Likeness
from mmvqa.io.cache.store import cache_root, read_entry, write_entry
from mmvqa.io.cache.videos import footage_key
from mmvqa.io.video.reading import sample_video
from mmvqa.progress import progress

_FRAMES, _SOUGHT, _SIDE = 64, 8, 12
_SIZE, _MEAN = (2 * _SIDE, 2 * _SIDE), Image.Resampling.BOX
# Differences between pixels, from 0 to 255.
_SAME, _FLAT, _STOCK, _NEAR = 4, 6, 8, 20
_OF_MOTION = 0.5
_SHARE_FOUND = 0.75
_NEIGHBOURS = 2 * _FRAMES


def _gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the root mean square of the difference between thumbnails ``[..., S, S, 3]``."""
    return np.sqrt(np.square(first.astype(np.float32) - second).mean((-3, -2, -1)))


def _distinct(frames: np.ndarray) -> np.ndarray:
    """Leave out blank frames and repeats. A video that is mostly blank shows too little to tell."""
    kept: list[int] = []
    rows = np.flatnonzero(frames.std((1, 2)).max(-1) > _FLAT).tolist()
    for row in rows if 2 * len(rows) > len(frames) else ():
        if not kept or _gap(frames[row], frames[kept]).min() > _SAME:
            kept.append(row)
    return frames[kept]


def _views(frames: np.ndarray) -> list[np.ndarray]:
    """From ``[N, 2S, 2S, 3]``, return the frames and some of their halves, ``[K, S, S, 3]``."""
    some = frames[:: -(-len(frames) // (2 * _SOUGHT))]
    views = [frames, *np.split(some, 2, 1), *np.split(some, 2, 2)]
    return [_shrunk(view, _SIDE).round().astype(np.uint8) for view in views]


def _shrunk(frames: np.ndarray, side: int) -> np.ndarray:
    count, height, width, _ = frames.shape
    return frames.reshape(count, side, height // side, side, width // side, 3).mean((2, 4))


def _thumbnails(video: Path) -> dict[str, np.ndarray]:
    """Return a video's distinct ``frames`` and, by number, a few to look for of each view."""
    entry = cache_root() / "thumbnails" / f"{footage_key(video)}.safetensors"
    if (found := read_entry(entry)) is not None:
        return found
    small: dict[int, Image.Image] = {}
    sample_video(
        video,
        lambda total: np.unique(np.linspace(0, total - 1, _FRAMES).round().astype(int)).tolist(),
        lambda place, pixels: small.update({place: Image.fromarray(pixels).resize(_SIZE, _MEAN)}),
    )
    distinct = list(map(_distinct, _views(np.array([small[place] for place in sorted(small)]))))
    found = {"frames": distinct[0]} | {
        str(view): frames[:: -(-len(frames) // _SOUGHT)]
        for view, frames in enumerate(distinct)
        if len(frames)
    }
    with suppress(UserError):  # The cache may be read-only.
        write_entry(entry, found)
    return found


def _coarse(frames: np.ndarray) -> np.ndarray:
    """Return ``[N, 27]``: each frame in three by three pixels. No distance exceeds its gap."""
    return _shrunk(frames, 3).reshape(-1, 27) / 27**0.5


def _limits(sought: np.ndarray) -> np.ndarray:
    """A copy is much nearer to each frame than its backdrop is, which other videos may share."""
    return (_gap(sought, np.median(sought, 0)) * _OF_MOTION).clip(_SAME, _NEAR)


class _Library:
    """The distinct frames of every video."""

    def __init__(self, frames: list[np.ndarray]) -> None:
        self.frames, self.owners = frames, np.repeat(range(len(frames)), list(map(len, frames)))
        points = np.concatenate(list(map(_coarse, frames)))
        # Along their principal axes, the tree can rule out most points by the first few.
        self._axes = np.linalg.eigh(np.cov(points.T, bias=True))[1]
        self._tree = KDTree(points @ self._axes, leafsize=64)
        self._most = np.clip(len(frames) // 5, MAX_COPIES // 2, MAX_COPIES)

    def holders(self, sought: np.ndarray, asker: int) -> Iterator[tuple[int, float]]:
        """Yield each other video that has most of these frames, and the share that it has."""
        points, limits = _coarse(sought) @ self._axes, _limits(sought)
        rows = self._tree.query(points, _NEIGHBOURS, eps=1, distance_upper_bound=_STOCK)[1]
        alike = [np.unique(self.owners[row[row < len(self.owners)]]) for row in rows]
        # A stock picture, such as a studio or a title, says nothing of where a video is from.
        if 2 * sum(len(videos) > self._most for videos in alike) >= len(sought):
            return
        others, hits = np.unique(np.concatenate(alike), return_counts=True)
        for other in others[(others != asker) & (4 * hits >= len(sought))].tolist():
            share = float((_gap(sought[:, None], self.frames[other]).min(1) <= limits).mean())
            if share >= _SHARE_FOUND:
                yield other, share


def _compare(thumbnails: Mapping[str, Mapping[str, np.ndarray]]) -> Iterator[Likeness]:
    videos = [video for video, found in thumbnails.items() if len(found["frames"])]
    if not videos:
        return
    library = _Library([thumbnails[video]["frames"] for video in videos])
    with progress("Comparing videos", len(videos), transient=True) as show:
        for number, video in enumerate(videos):
            for sought in (found for name, found in thumbnails[video].items() if name != "frames"):
                for other, share in library.holders(sought, number):
                    yield Likeness(video, videos[other], "frames", share)
            show(number + 1)


def alike_in_frames(videos: Mapping[str, Path | None]) -> tuple[list[Likeness], set[str]]:
    """Return the pairs of videos with nearly the same frames, and the videos that were compared."""
    paths, thumbnails = {video: path for video, path in videos.items() if path}, {}
    if len(paths) < 2:
        return [], set()
    with progress("Looking for copies", len(paths), transient=True) as show:
        for done, (video, path) in enumerate(paths.items(), 1):
            with suppress(UserError):  # Unreadable videos are reported elsewhere.
                thumbnails[video] = _thumbnails(path)
            show(done)
    return list(_compare(thumbnails)), set(thumbnails)
