"""Decoding each video once, for every model that reads frames and for every probe."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from mmengine.dataset import Compose

from mmvqa.audit.probing.prober import ring_of_videos
from mmvqa.datasets.transforms import DecodeFrames, SearchFrames
from mmvqa.features.index import FrameIndex
from mmvqa.io.records import Record, rows_by_video
from mmvqa.io.video.reading import read_frame_sets

# A turn has enough questions to keep a server busy, and few enough videos to hold them all.
_LEAST, _MOST = 8, 32


def turns(records: Sequence[Record]) -> Iterator[list[int]]:
    """Yield a few questions' rows at a time. A video comes just after its donor."""
    videos, turn = list(rows_by_video(records).values()), list[int]()
    for number in ring_of_videos(len(videos)):
        windows = defaultdict(list)
        for row in videos[number]:
            windows[records[row].window].append(row)
        for rows in windows.values():
            for row in rows:
                turn.append(row)
                if len(turn) >= (_LEAST if row == rows[-1] else _MOST):
                    yield turn
                    turn = []
    if turn:
        yield turn


def index_of(pipeline: Compose) -> FrameIndex | None:
    """Return the index that a pipeline finds its evidence in, if it has one."""
    searches = (step.search for step in pipeline.transforms if isinstance(step, SearchFrames))
    return next((search.frames for search in searches if search), None)


class SharedDecoding:
    """Fills several pipelines' ``DecodeFrames`` from one pass over a video."""

    def __init__(self, pipelines: Sequence[Compose]) -> None:
        self._parts = [
            (Compose(pipeline.transforms[:place]), step)
            for pipeline in pipelines
            for place, step in enumerate(pipeline.transforms)
            if isinstance(step, DecodeFrames)
        ]
        for _, step in self._parts:
            step.last = LRUCache(_LEAST + 2)  # A turn's videos, and the donor of its first.

    def prepare(self, records: Sequence[Record], videos: Mapping[str, Path | None]) -> None:
        """Decode what the pipelines will ask for, given these questions."""
        for record in {(asked.video, asked.window): asked for asked in records}.values():
            file = str(videos[record.video])
            lacking: dict[str, dict[Any, list[DecodeFrames]]] = defaultdict(dict)
            for sample, step in self._parts:
                indices = sample({"record": record, "filename": file})["frame_indices"]
                if step.last.get(key := (file, None, indices.tobytes())) is None:
                    wanted = key, tuple(indices.ravel().tolist()), step.max_pixels
                    lacking[step.decoder].setdefault(wanted, []).append(step)
            for decoder, sets in lacking.items():
                found = read_frame_sets(Path(file), [wanted[1:] for wanted in sets], decoder)
                for ((key, *_), steps), frames in zip(sets.items(), found, strict=True):
                    for step in steps:
                        step.last[key] = frames
