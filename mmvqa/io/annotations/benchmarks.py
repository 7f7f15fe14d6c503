"""The conventions of the published benchmarks, recognised from a table's content."""

import re
from dataclasses import dataclass

from mmvqa.io.tables.table import Table

_QUESTION_WORDS = {"what", "who", "how", "when", "where"}
_MSRVTT_VIDEO = re.compile(r"video(0|[1-9]\d*)(?:\.mp4)?")
_TGIF_ID = re.compile(r"(ACTION|TRANS|COUNT|FRAMEQA)\d+")
_TGIF_TASKS = {"ACTION": "action", "TRANS": "transition", "COUNT": "count", "FRAMEQA": "frame"}
_TGIF_FRAME_TYPES = {"0": "object", "1": "number", "2": "color", "3": "location"}


@dataclass
class Labels:
    """The columns that say which question a row is, and of what kind.

    Attributes:
        ids: The questions' ids, if the file has any.
        videos: The videos.
        types: The question types, ``""`` where there is none.
        layout: The name of the recognised layout.
        counts_from_zero: Whether the layout says that a numeric answer counts options from 0.
    """

    ids: list[str] | None
    videos: list[str]
    types: list[str]
    layout: str = "table"
    counts_from_zero: bool = False


def apply_conventions(table: Table, plain: Labels, questions: list[str]) -> Labels:
    """Return ``plain``, the columns as written, as the benchmark they come from means them."""
    return (
        _tgif(table, plain) or _next(table, plain) or _msvd_msrvtt(table, plain, questions) or plain
    )


def _tgif(table: Table, plain: Labels) -> Labels | None:
    # Despite its name, vid_id identifies the question.
    ids = plain.ids or (table.ids("vidid") if {"gifname", "vidid"} <= table.keys() else None)
    if ids is None or not all(map(_TGIF_ID.fullmatch, ids)):
        return None
    types = [
        (_TGIF_FRAME_TYPES.get(kind, kind) if id_.startswith("FRAMEQA") else kind)
        or _TGIF_TASKS[id_.rstrip("0123456789")]
        for id_, kind in zip(ids, plain.types, strict=True)
    ]
    return Labels(ids, plain.videos, types, "TGIF-QA", counts_from_zero=True)


def _next(table: Table, plain: Labels) -> Labels | None:
    # qid numbers the questions of each video.
    if not ("qid" in table.used and table.first("framecount", "a0") and plain.ids):
        return None
    if not _numbers(plain.ids):
        return None
    ids = [f"{video}_{qid}" for video, qid in zip(plain.videos, plain.ids, strict=True)]
    return Labels(ids, plain.videos, plain.types, "NExT-QA", counts_from_zero=True)


def _msvd_msrvtt(table: Table, plain: Labels, questions: list[str]) -> Labels | None:
    keys, videos, types = table.keys(), plain.videos, plain.types
    # ClipBERT and MMAction2 spell out the names of MSRVTT's videos.
    spelled_out = {"videoid", "answertype"} <= keys or {"video", "questionid"} <= keys
    if spelled_out and all(map(_MSRVTT_VIDEO.fullmatch, videos)):
        videos = [video.removeprefix("video").removesuffix(".mp4") for video in videos]
    elif not ({"videoid", "id"} <= keys or {"video", "qid"} <= keys) or not _numbers(videos):
        return None
    words = [question.split(maxsplit=1)[0].lower() for question in questions]
    if not _QUESTION_WORDS.issuperset(words):
        return None
    # HQGA's type is the video's category.
    if not any(types) or ({"qid", "type"} <= table.used and _numbers(types)):
        types = words
    return Labels(plain.ids, videos, types, "MSVD-QA or MSRVTT-QA")


def _numbers(texts: list[str]) -> bool:
    return all(map(str.isdecimal, texts))
