"""Moments as files: a clip of each, or a picture."""

from collections.abc import Iterable
from pathlib import Path

from mmvqa.io.files import refuse_overwriting
from mmvqa.io.records import Span
from mmvqa.io.video.cutting import cut_clip


def moment_path(folder: str | Path, number: int, video: Path, span: Span, suffix: str) -> Path:
    """Name a file by its place, video and start, so that it passes for no other search's."""
    name = video.resolve().stem.encode(errors="replace")[:120].decode(errors="ignore")
    return Path(folder, f"{number:05d}-{name}-{span[0]:.1f}s{suffix}")


def write_clip(
    folder: str | Path, number: int, video: Path, span: Span, inputs: Iterable[Path] = ()
) -> Path:
    path = moment_path(folder, number, video, span, ".mp4")
    refuse_overwriting([path], [video, *inputs], "--cut")
    cut_clip(video, span, path)
    return path
