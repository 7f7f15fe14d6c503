"""Subtitles: reading them, finding each video's, and fitting them into a prompt."""

import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from mmvqa.errors import UserError
from mmvqa.io.annotations.times import as_time, to_seconds
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.files import files_under
from mmvqa.io.json_text import read_json
from mmvqa.io.records import Record
from mmvqa.io.text import decode, read_bytes
from mmvqa.io.video.packets import open_video
from mmvqa.io.video_finder import VIDEO_SUFFIXES, video_key
from mmvqa.messages import listing, printable

MAX_BYTES = 20 * 2**20
# FFmpeg's name for each format. Where a video has several files, the first of these is read.
_FORMATS = {".srt": "srt", ".vtt": "webvtt", ".ass": "ass", ".ssa": "ass", ".json": None}
SUBTITLE_SUFFIXES = frozenset(_FORMATS)
_INSTANT = 0.05
_LANGUAGE = re.compile(r"(.+)(?:\.([a-z]{2,3}(?:-\w+)?)|_(en))")
_TIMES = re.compile(r"\d[:.,]\d+ *--> *\d+[:.,]\d")
_TIMED_TEXT = re.compile(r"^[ \t]*[\d:.,]+ *-->.*\n[ \t]*\S", re.MULTILINE)


class Cue(NamedTuple):
    """A line of subtitles, and the seconds from which and to which it is shown."""

    start: float
    end: float
    text: str


def _decoded(container: InputContainer, stream: Any, origin: float = 0) -> Iterator[Cue]:
    for packet in container.demux(stream):
        if packet.pts is not None:
            start = float(packet.pts * stream.time_base) - origin
            end = start + float((packet.duration or 0) * stream.time_base)
            parts: Any = packet.decode()
            yield Cue(start, end, " ".join(p.dialogue.decode(errors="replace") for p in parts))


def _from_video(path: Path) -> list[Cue]:
    """Read the default track of text. Subtitles that are pictures cannot be read."""
    with open_video(path) as (container, _):
        tracks: Any = container.streams.subtitles
        tracks = [t for t in tracks if t.codec_context and t.codec_context.codec.text_sub]
        tracks.sort(key=lambda track: not track.disposition & av.stream.Disposition.default)
        origin = (container.start_time or 0) / av.time_base
        return list(_decoded(container, tracks[0], origin)) if tracks else []


def _from_text(path: Path, kind: str) -> list[Cue]:
    if not (text := decode(read_bytes(path), path).strip()):
        return []
    with av.open(io.BytesIO(f"{text}\n".encode()), "r", format=kind) as container:
        cues = list(_decoded(container, container.streams.subtitles[0]))
    # FFmpeg stops at a bad time, or takes it for text, and says nothing. It also drops repeats.
    written = len({match[0] for match in _TIMED_TEXT.finditer(text)})
    if len(cues) < written or any(_TIMES.search(cue.text) for cue in cues):
        raise ValueError("a cue's times are not valid")
    if not (cues or kind == "ass" or "-->" in text or text.startswith("WEBVTT")):
        raise ValueError("it has no times")
    return cues


def _from_json(path: Path) -> Iterator[Cue]:
    """Read both of LongVideoBench's forms. The last cue of one may have no end."""
    for item in read_json(path):
        first, last = item["timestamp"] if "timestamp" in item else (item["start"], item["end"])
        start = to_seconds(as_time(first), "point")
        end = start if last is None else to_seconds(as_time(last), "point")
        yield Cue(start, end, item["line"] if "line" in item else item["text"])


def read_subtitles(path: Path) -> list[Cue]:
    """Return the cues of a subtitle file, or of a video's own track, in the order of time."""
    suffix = path.suffix.lower()
    try:
        if suffix not in _FORMATS:
            cues = _from_video(path)
        elif path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB")
        else:
            cues = _from_text(path, kind) if (kind := _FORMATS[suffix]) else [*_from_json(path)]
        cues = [Cue(start, max(start, end), " ".join(text.split())) for start, end, text in cues]
    except (av.FFmpegError, AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        reason = error if type(error) is ValueError else "it is damaged, or of another format"
        raise UserError(
            f"Cannot read the subtitles {path}: {reason}. They can be SRT, WebVTT, ASS or "
            "LongVideoBench's JSON."
        ) from error
    return _unrolled(sorted({cue for cue in cues if cue.text}))


def _unrolled(cues: list[Cue]) -> list[Cue]:
    """YouTube's rolling captions show each line again, for an instant and then above the next."""
    instants = {cue for cue in cues if 0 < cue.end - cue.start < _INSTANT}
    if len(instants) < max(len(cues) / 3, 1):
        return cues
    lines, above = [], ""
    for cue in cues:
        if cue in instants:
            above = cue.text
        elif text := cue.text.removeprefix(above).strip():
            lines.append(cue._replace(text=text))
    return lines or cues


def shifted(cues: Sequence[Cue], offset: float) -> list[Cue]:
    """Return cues on the clock of a video that starts at this second of theirs."""
    return [Cue(start - offset, end - offset, text) for start, end, text in cues]


class SubtitleFinder:
    """Says which file holds a video's subtitles.

    Args:
        path: One video's file of subtitles, or a folder of files that are named as the videos
            are. A video with no file there is read itself, for a track of its own.
        files: Choose among these, and not among all in that folder.
    """

    def __init__(self, path: str | Path, files: Sequence[Path] | None = None) -> None:
        self.path, self._only_video = Path(path), ""
        if not os.path.exists(path):  # noqa: PTH110
            raise UserError(f"The subtitles {printable(path, 1000)} do not exist.")
        if self.path.is_file() and self.path.suffix.lower() not in {*_FORMATS, *VIDEO_SUFFIXES}:
            raise UserError(f"{path} is neither a video nor a {', '.join(_FORMATS)} file.")
        self._owners: dict[Path, Path] = {}
        self._named: dict[str, list[tuple[int, Path]]] = {}
        files = files_under(path) if files is None else files
        for file in (file for file in files if file.suffix.lower() in _FORMATS):
            self._named.setdefault(video_key(f"{file.stem}.mp4"), []).append((0, file))
            if tagged := _LANGUAGE.fullmatch(file.stem):
                rank = 1 if (tagged[2] or tagged[3]).partition("-")[0] == "en" else 2
                self._named.setdefault(video_key(f"{tagged[1]}.mp4"), []).append((rank, file))

    def all_for(self, video: Path) -> list[Path]:
        """Return every file that is named as a video is, in any language."""
        return [file for _, file in self._named.get(video_key(video.name), ())]

    def find(self, record: Record, video: str | Path | None) -> Path | None:
        """Return the file to read, or None if there is none."""
        if self.path.is_file():
            self._only_video = self._only_video or str(video)
            if self._only_video != str(video):
                raise UserError(
                    f"{self.path} holds one video's subtitles, and there are several videos. Give "
                    "--subtitles a folder of files that are named as the videos are."
                )
            return self.path
        names = [Path(record.subtitle_file or "").stem, str(video or ""), record.video]
        for key in map(video_key, names):
            if found := self._named.get(key.rpartition("/")[2]):
                file = _best(found, key)
                if video and not record.subtitle_file:
                    self._claim(file, Path(video))
                return file
        return Path(video) if video and Path(video).is_file() else None

    def _claim(self, file: Path, video: Path) -> None:
        """Videos of one name in two folders must not get the same subtitles."""
        owner = self._owners.setdefault(file, video)
        if owner != video and fingerprint(owner) != fingerprint(video):
            raise UserError(
                f"{file} could be the subtitles of {owner} or of {video}. Give each its own file, "
                "which may be empty, in a folder that is named as the video's is."
            )


def _best(found: Sequence[tuple[int, Path]], video: str) -> Path:
    """Prefer a file in folders named as the video's, then no language or English, then SRT."""

    def rank(language: int, file: Path) -> tuple[int, int, int]:
        folders = zip(file.parent.parts[::-1], Path(video).parent.parts[::-1], strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], folders))
        return -shared, language, list(_FORMATS).index(file.suffix.lower())

    ranks = [rank(*pair) for pair in found]
    best = [file for (_, file), place in zip(found, ranks, strict=True) if place == min(ranks)]
    if len(best) > 1:
        files = listing(printable(file, 1000) for file in best)
        raise UserError(
            f"The subtitles of {printable(video)} could be any of these. Keep one:\n{files}"
        )
    return best[0]


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60:02d}:{int(seconds) % 60:02d}"


def as_lines(cues: Iterable[Cue], times: Sequence[float], budget: int) -> list[str]:
    """Return timed lines of ``budget`` characters at most. Those nearest to ``times`` are kept."""

    def distance(cue: Cue) -> float:
        return min((max(cue.start - time, time - cue.end, 0) for time in times), default=0)

    kept: dict[Cue, str] = {}
    for cue in sorted(cues, key=distance):
        line = f"[{_clock(max(cue.start, 0))}-{_clock(math.ceil(cue.end))}] {cue.text}"
        if len(line) >= budget:
            if not kept:
                kept[cue] = line[: budget - 1]
            break
        kept[cue], budget = line, budget - len(line) - 1
    return [kept[cue] for cue in sorted(kept)]
