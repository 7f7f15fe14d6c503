"""The videos that a checkpoint was trained on, by which a test knows when it meets one again."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.video_finder import could_be_one_video, video_stem
from mmvqa.messages import quoted

Known = set[tuple[str, str]]
"""Each video's name, and the hash of its file, which is empty if only its features were read."""


def videos_in(dataset: Any) -> dict[str, Path | None]:
    """Return each video of a built dataset, and its file if it has one."""
    rows = range(len(dataset)) if hasattr(dataset, "get_data_info") else ()
    items = (dataset.get_data_info(row) for row in rows)
    files = {item["record"].video: item.get("filename") for item in items if "record" in item}
    return {video: Path(file) if file else None for video, file in files.items()}


def _hash(path: Path | None) -> str:
    with suppress(UserError):
        return fingerprint(path) if path else ""
    return ""


def identify(videos: Mapping[str, Path | None]) -> Known:
    return {(video, _hash(path)) for video, path in videos.items()}


def record_videos(checkpoint: Mapping[str, Any], videos: Known) -> None:
    # As one text, which loads far more quickly than thousands.
    checkpoint["meta"]["mmvqa"]["training_videos"] = json.dumps(sorted(videos))


def recorded_videos(checkpoint: Mapping[str, Any]) -> Known:
    """Return a checkpoint's training videos. An early one records none."""
    try:
        pairs = json.loads(checkpoint["meta"]["mmvqa"].get("training_videos", "[]"))
        return {(str(name), str(content)) for name, content in pairs}
    except (RecursionError, TypeError, ValueError):
        raise UserError(f"{checkpoint} is damaged: its list of videos is not valid.") from None


def overlap_note(known: Known, videos: Mapping[str, Path | None], model: str) -> str | None:
    """Say which videos were trained on: by their content, or by name where a file is lacking."""
    contents, by_stem = {content for _, content in known if content}, dict[str, Known]()
    for pair in known:
        by_stem.setdefault(video_stem(pair[0]), set()).add(pair)
    seen = sorted(
        video
        for video, content in (identify(videos) if known else ())
        if content in contents
        or any(
            not (content and other) and could_be_one_video(video, name)
            for name, other in by_stem.get(video_stem(video), ())
        )
    )
    if not seen:
        return None
    shown = ", ".join(map(quoted, seen[:3])) + ", ..." * (len(seen) > 3)
    return (
        f"{model} was trained on {len(seen):,} of these {len(videos):,} videos ({shown}), so its "
        "scores are optimistic. If the splits are cut from one table, adding or renaming videos "
        "has moved others: give each split a file of its own."
    )
