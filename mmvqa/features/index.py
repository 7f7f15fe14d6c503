"""Each video's timed vectors in the cache: its frames', and those of its cues."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from cachetools import LRUCache

from mmvqa.errors import UserError
from mmvqa.evidence.tracks import Track
from mmvqa.io.cache.store import (
    cache_root,
    digest,
    is_writable,
    read_entry,
    share_work,
    tidy,
    write_entry,
)
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.records import Span
from mmvqa.io.subtitles import Cue, read_subtitles
from mmvqa.io.video.distinct import LOOKS_A_STEP, distinct_frames, look_edges
from mmvqa.io.video.frame_times import cache_frame_times, frame_times
from mmvqa.io.video.reading import scan_video
from mmvqa.models.pretrained import Frame, ImageTextMatcher
from mmvqa.progress import progress

FORMAT_VERSION = 1
STEP = 2.0
"""The most seconds from one frame that is considered to the next, unless a budget is set."""

_SHORT = 6, 16  # Under each of these seconds, the step is halved.
_LOOKS_A_PART = 150 * LOOKS_A_STEP  # A part of five minutes is one entry, and one unit of work.
_CUES_AT_ONCE = 64

_Entry = Mapping[str, np.ndarray]
"""A part's ``spans`` ``[K, 2]`` and ``vectors`` ``[K, C]``, and its video's ``edges`` of parts."""


def check_budget(frames: int | None) -> None:
    if frames is not None and frames < 1:
        raise UserError(f"--index-frames must be at least 1, not {frames}.")


def _widened(vectors: np.ndarray) -> np.ndarray:
    """Vectors are stored in half precision, which torch converts far faster than NumPy."""
    return torch.from_numpy(vectors).float().numpy()


def _key(matcher: ImageTextMatcher, *settings: object) -> str:
    return digest([FORMAT_VERSION, matcher.key, *settings])


def _folder(key: str) -> Path:
    return cache_root() / "index" / key


def _store(path: Path, entry: _Entry, name: object) -> None:
    if not np.isfinite(entry["vectors"]).all():
        raise UserError(f"The vectors of {name} are not finite. Try --dtype float32.")
    with suppress(UserError):  # The cache may be read-only.
        write_entry(path, entry)


@dataclass(frozen=True)
class _Part:
    video: Path
    number: int
    seconds: float
    entry: Path


class FrameIndex:
    """The frames of videos through an image-text model. Each is embedded once, for all launches.

    Args:
        matcher: The model.
        budget: The most steps that a video is cut into, however long it is.
    """

    def __init__(self, matcher: ImageTextMatcher, budget: int | None = None) -> None:
        matcher.require_images()
        self.matcher, self.budget = matcher, budget
        self._key = _key(matcher, "frames", budget)
        self._latest: LRUCache[str, _Entry] = LRUCache(64)  # It stands in for a read-only cache.

    def step(self, seconds: float) -> float:
        """Return the most seconds between two frames that are considered, in a video this long."""
        usual = STEP / 2 ** sum(seconds < limit for limit in _SHORT)
        return max(usual, seconds / self.budget) if self.budget else usual

    def _path(self, content: str, number: int) -> Path:
        return _folder(self._key) / f"{content}-{number}.safetensors"

    def _read(self, path: Path) -> _Entry | None:
        return self._latest.get(path.name) or read_entry(path)

    def _edges(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges of a video's looks, and those of its parts."""
        looks = look_edges(times, self.step(times[-1] - times[0]))
        return looks, np.append(looks[:-1:_LOOKS_A_PART], looks[-1])

    def _lacking(self, video: Path, times: np.ndarray, span: Span | None) -> list[_Part]:
        content, edges = fingerprint(video), self._edges(times)[1]
        paths = {number: self._path(content, number) for number in _parts_in(edges, span)}
        lacking = (number for number, path in paths.items() if not self._read(path))
        return [_Part(video, n, edges[n + 1] - edges[n], paths[n]) for n in lacking]

    def _embed(self, frames: list[np.ndarray]) -> np.ndarray:
        return self.matcher.embed_frames(list(map(Frame.of, frames)))

    def _compute(self, part: _Part, times: np.ndarray, show: Callable[[float], object]) -> _Entry:
        looks, edges = self._edges(times)
        looks = looks[part.number * _LOOKS_A_PART :][: _LOOKS_A_PART + 1]
        spans, vectors = distinct_frames(part.video, times, looks, self._embed, show)
        entry = {"spans": spans, "vectors": vectors.astype(np.float16), "edges": edges}
        _store(part.entry, entry, part.video)
        self._latest[part.entry.name] = entry
        return entry

    def _fill(
        self, parts: Sequence[_Part], times_of: Callable[[Path], np.ndarray]
    ) -> dict[Path, str]:
        """Compute what no other process does, and return why each unreadable video is so."""
        named = {digest([self._key, part.entry.name]): part for part in parts}
        videos = {part.video for part in parts}
        what = parts[0].video.name if len(videos) == 1 else f"{len(videos):,} videos"
        faults, done = dict[Path, str](), 0.0
        total = round(sum(part.seconds for part in named.values()))
        with progress(f"Indexing the seconds of {what}", total, transient=True) as show:

            def work(name: str) -> None:
                nonlocal done
                if (part := named[name]).video not in faults and not self._read(part.entry):
                    try:
                        self._compute(part, times_of(part.video), lambda s: show(int(done + s)))
                    except UserError as error:
                        faults[part.video] = str(error)
                show(int(done := done + part.seconds))

            tidy(_folder(self._key))
            share_work(None, list(named), work)
        return faults

    def build(self, videos: Sequence[Path]) -> dict[Path, str]:
        """Index some videos, and return why each unreadable one is so. Processes share the work."""
        if not videos or not is_writable():
            return {}
        faults = cache_frame_times(videos)
        readable = (video for video in videos if video not in faults)
        parts = [part for v in readable for part in self._lacking(v, frame_times(v), None)]
        return faults | (self._fill(parts, frame_times) if parts else {})

    def _joined(self, entries: Sequence[_Entry]) -> Track:
        spans, vectors = (
            np.concatenate([e[name] for e in entries]) for name in ("spans", "vectors")
        )
        return Track(spans, _widened(vectors), self.matcher.scale)

    def stored(self, video: Path) -> Track | None:
        """Return a whole video's track, if all of it is in the cache."""
        path = partial(self._path, fingerprint(video))
        if (first := self._read(path(0))) is None:
            return None
        entries = [first, *(self._read(path(n)) for n in range(1, len(first["edges"]) - 1))]
        return self._joined(list(filter(None, entries))) if all(entries) else None

    def track(
        self, video: Path, span: Span | None = None, times: np.ndarray | None = None
    ) -> Track:
        """Return a track that covers a span, or the whole video. What it lacks is built first."""
        known = scan_video(video) if times is None else times
        if (parts := self._lacking(video, known, span)) and is_writable():
            for fault in self._fill(parts, lambda video: known).values():
                raise UserError(fault)
        content, edges, entries = fingerprint(video), self._edges(known)[1], list[_Entry]()
        for number in _parts_in(edges, span):
            part = _Part(
                video, number, edges[number + 1] - edges[number], self._path(content, number)
            )
            if (entry := self._read(part.entry)) is None:
                with progress(f"Indexing {video.name}", round(part.seconds), True) as show:
                    entry = self._compute(part, known, lambda seconds: show(int(seconds)))
            entries.append(self._latest.setdefault(part.entry.name, entry))
        return self._joined(entries)


def _parts_in(edges: np.ndarray, span: Span | None) -> range:
    start, end = span or (edges[0], edges[-1])
    first = int(edges[1:-1].searchsorted(start, "right"))
    return range(first, max(int(edges[1:-1].searchsorted(end)), first) + 1)


def indexed_cues(file: Path) -> list[Cue]:
    """Return the cues of a file of subtitles, or of a video's own track, which is slow to read."""
    path = cache_root() / "index" / "cues" / f"{fingerprint(file)}{file.suffix.lower()}.safetensors"
    if entry := read_entry(path):
        return [Cue(*cue) for cue in json.loads(entry["json"].tobytes())]
    cues = read_subtitles(file)
    with suppress(UserError):  # The cache may be read-only.
        write_entry(path, {"json": np.frombuffer(json.dumps(cues).encode(), np.uint8)})
    return cues


def text_track(encoder: ImageTextMatcher, cues: Sequence[Cue]) -> Track:
    """Return the track of some cues, which are embedded once, for all launches."""
    texts = sorted({cue.text for cue in cues}, key=lambda text: (len(text), text))
    path = _folder(_key(encoder, "text")) / f"{digest(texts)}.safetensors"
    if (entry := read_entry(path)) is None:
        parts = []
        with progress("Indexing the lines of text", len(texts), transient=True) as show:
            for start in range(0, len(texts), _CUES_AT_ONCE):
                parts.append(encoder.embed_together(texts[start : start + _CUES_AT_ONCE]))
                show(min(start + _CUES_AT_ONCE, len(texts)))
        entry = {"vectors": np.concatenate(parts).astype(np.float16)}
        _store(path, entry, "some subtitles")
    places = {text: place for place, text in enumerate(texts)}
    vectors = _widened(entry["vectors"])[[places[cue.text] for cue in cues]]
    # A cue with no length would weigh nothing, and could be no moment.
    spans = np.array([(start, end if end > start else start + STEP) for start, end, _ in cues])
    return Track(spans, vectors, encoder.scale, tuple(cue.text for cue in cues))
