"""Finding the file, or the folder of frames, that a record's ``video`` names."""

import os
import re
import unicodedata
import warnings
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.json_text import parse_json
from mmvqa.io.text import decode, read_bytes
from mmvqa.messages import listing, printable, quoted

_CONTAINERS = "3gp avi flv gif m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
VIDEO_SUFFIXES = frozenset(f".{name}" for name in _CONTAINERS.split())
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
# Listed videos are found anyway, and a dataset can have millions of frames.
_NO_VIDEOS = VIDEO_SUFFIXES | IMAGE_SUFFIXES - {".webp"}
ID_PREFIXES = ("vid", "video", "v_")
"""What MSVD, MSRVTT and ActivityNet put before a video's id in its file's name."""
_MAPPING_NAMES = ("youtube_mapping.txt", "map_vid_vidorID.json")
# MVBench's later archive repeats the layout of the others below this folder.
_SUPPLEMENT = "data0613/"

TASK_FOLDERS: dict[str, set[str]] = {}
"""The folders that benchmarks keep their tasks' videos in, and the tasks of each."""


def add_task_folders(tasks: Mapping[str, str]) -> None:
    for task, folder in tasks.items():
        if folder := _spelling(folder):
            TASK_FOLDERS.setdefault(folder, set()).add(task)


def below(folder: str, video: str) -> str:
    """Return a video's name with a folder before it, unless it has that already."""
    folder = _spelling(folder)
    return video if not folder or f"/{folder}/" in f"/{_spelling(video)}" else f"{folder}/{video}"


def video_key(video: str) -> str:
    """Return what the spellings of one video's path share: forward slashes and no extension."""
    path = _spelling(video)
    return path[: -len(suffix)] if (suffix := _suffix(path)) in VIDEO_SUFFIXES else path


def video_stem(video: str) -> str:
    """Return what all the names that ``could_be_one_video`` share."""
    return re.sub(r"\A(?:video|vid|v_)+", "", video_key(video).rpartition("/")[2])


def could_be_one_video(first: str, second: str) -> bool:
    """Say whether two names may be spellings of one video, as ``a`` and ``videos/a.mp4`` are."""
    short, long = sorted((video_key(first), video_key(second)), key=len)
    return any(f"/{long}".endswith(f"/{prefix}{short}") for prefix in ("", *ID_PREFIXES))


def _spelling(video: str) -> str:
    parts = unicodedata.normalize("NFC", video).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _suffix(name: str) -> str:
    _, dot, extension = name.rpartition(".")
    return dot and dot + extension.lower()


def find_mapping(*folders: str | Path) -> Path | None:
    """Return the first of ``folders``' files that maps MSVD's or NExT-QA's ids to videos."""
    paths = (Path(folder, name) for folder in folders for name in _MAPPING_NAMES)
    return next(filter(Path.is_file, paths), None)


class VideoFinder:
    """An index of the videos anywhere below a folder.

    Args:
        root: The folder. Links are followed; hidden files and folders are skipped.
        mapping: MSVD's ``youtube_mapping.txt``, or a JSON object from ids to paths such as
            NExT-QA's ``map_vid_vidorID.json``.
    """

    def __init__(self, root: str | Path, mapping: str | Path | None = None) -> None:
        self.root = Path(root)
        if not self.root.is_dir():
            raise UserError(f"{self.root} is not a folder. Give the folder that holds the videos.")
        self._mapping = _read_mapping(Path(mapping)) if mapping is not None else {}
        # Paths relative to the root, by key and by the last part of their key.
        self._by_key: dict[str, list[str]] = {}
        self._by_stem: dict[str, list[str]] = {}
        self._others: dict[str, list[str]] = {}
        self._task_folder_of: dict[str, str] = {}
        videos, others = _walk(self.root)
        for path in others:
            self._others.setdefault(_spelling(path).rpartition("/")[2], []).append(path)
        for path in videos:
            key = video_key(path)
            self._by_key.setdefault(key, []).append(path)
            self._by_stem.setdefault(key.rpartition("/")[2], []).append(path)

    def find(self, video: str) -> Path | None:
        """Return the video with this relative path, file name, stem or benchmark id.

        Raises:
            UserError: If the name fits two different videos.
        """
        found = self._matches(self._mapping[video]) if video in self._mapping else []
        found = found or self._matches(video)
        if not found:
            prefixes = ID_PREFIXES if video.isdecimal() else ID_PREFIXES[-1:]
            found = [path for prefix in prefixes for path in self._matches(prefix + video)]
        found = found or self._named_in_full(_spelling(video).split("/"))
        found = self._for_task(_spelling(video), found)
        paths = [self.root / path for path in found]
        if any(not path.samefile(paths[0]) for path in paths[1:]):
            raise UserError(
                f"The video {quoted(video)} could be any of these. Remove all but one, or name it "
                f"by its path below {self.root}:\n{listing(printable(p, 1000) for p in paths)}"
            )
        return paths[0] if paths else None

    def _for_task(self, video: str, found: list[str]) -> list[str]:
        """Find a task's video that is not in that task's folder, but never in another task's."""
        folder = "/" in video and next((f for f in TASK_FOLDERS if video.startswith(f"{f}/")), "")
        if not folder:
            return found
        if not found:
            tasks = TASK_FOLDERS[folder]
            others = {name for f, names in TASK_FOLDERS.items() for name in (f, *names)} - tasks
            found = [
                path
                for path in self._matches(video.removeprefix(f"{folder}/"))
                if not any(f"/{other}/" in f"/{path}" for other in others)
            ]
            found = [path for path in found if not tasks.isdisjoint(path.split("/"))] or found
        found = [path for path in found if _SUPPLEMENT not in path] or found
        if len(found) == 1 and self._task_folder_of.setdefault(found[0], folder) != folder:
            warnings.warn(
                f"Some videos in {self.root} serve several tasks, which have a folder each in the "
                "benchmark. Videos of the same name may differ, so keep those folders.",
                stacklevel=2,
            )
        return found

    def _named_in_full(self, parts: list[str]) -> list[str]:
        """Find a file whose extension is not listed. The decoder will say if it is a video."""
        paths = self._others.get(parts[-1], ())
        return [path for path in paths if f"/{_spelling(path)}".endswith("/".join(["", *parts]))]

    def _matches(self, video: str) -> list[str]:
        spelling, key = _spelling(video), video_key(video)
        exact = [path for path in self._by_key.get(key, ()) if _spelling(path) == spelling]
        if exact and (spelling != key or "/" in video):
            return exact
        # One path may have more leading folders than the other, but never different ones.
        found = [
            path
            for path in self._by_stem.get(key.rpartition("/")[2], ())
            if f"/{video_key(path)}".endswith(f"/{key}")
        ]
        shorter = key
        while not found and "/" in shorter:
            shorter = shorter.partition("/")[2]
            found = self._by_key.get(shorter, [])
        if spelling == key:
            return found
        return [path for path in found if _suffix(path) == _suffix(spelling)] or found


def videos_below(root: Path) -> list[Path]:
    """Return the video files and the folders of frames anywhere below a folder."""
    return [root / path for path in _walk(root)[0]]


def _walk(root: Path) -> tuple[list[str], list[str]]:
    """List the videos and folders of frames below ``root``, and the files that could be videos."""
    found, others = [], []
    above = set(root.resolve().parents)
    # Each folder is listed once for every route to it, but entered through a link only once.
    links_entered = set()
    queue: deque[tuple[str, frozenset[Path]]] = deque([("", frozenset(above))])
    while queue:
        folder, ancestors = queue.popleft()
        real = (root / folder).resolve()
        if real in ancestors:
            continue
        try:
            with os.scandir(real) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError:
            continue  # such as lost+found; a video in it is reported as missing
        has_frames = False
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            suffix = _suffix(entry.name)
            if suffix not in _NO_VIDEOS and os.path.isfile(entry):  # noqa: PTH113
                others.append(folder + entry.name)
            if suffix in IMAGE_SUFFIXES:
                has_frames = True
            elif not entry.is_symlink():
                if entry.is_dir():
                    queue.append((f"{folder}{entry.name}/", ancestors | {real}))
                elif suffix in VIDEO_SUFFIXES:
                    found.append(folder + entry.name)
            elif Path(entry).is_dir():
                if entry.path not in links_entered:
                    links_entered.add(entry.path)
                    queue.append((f"{folder}{entry.name}/", ancestors | {real}))
            elif suffix in VIDEO_SUFFIXES and Path(entry).is_file():
                found.append(folder + entry.name)
        if has_frames and folder:
            found.append(folder.removesuffix("/"))
    return found, others


def _read_mapping(path: Path) -> dict[str, str]:
    """Return the other name of each video."""
    text = decode(read_bytes(path), path)
    if text.lstrip().startswith(("{", "[")):
        names = parse_json(text, path)
        if not isinstance(names, dict) or not all(isinstance(n, str) for n in names.values()):
            raise UserError(f'{path} must map ids to paths, as in {{"123": "0001/123"}}.')
        return names
    mapping: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if match := re.fullmatch(r"(\S+)\s+vid(\d+)", line.strip()):
            name, id_ = match.groups()
            mapping |= {id_: name, f"vid{id_}": name, name: f"vid{id_}"}
        elif line.strip():
            raise UserError(f'{path}, line {number}: write a clip and its id, as in "NAME vid12".')
    return mapping
