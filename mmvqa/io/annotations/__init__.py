"""Reading annotation files."""

import json
from pathlib import Path

from mmvqa.io.records import Record


def read_annotations(path: str | Path) -> list[Record]:
    """Read an MSVD-QA or MSRVTT-QA file."""
    return [
        Record(
            id=str(row["id"]),
            video=str(row["video_id"]),
            question=row["question"],
            answer=row["answer"],
            type=row["question"].split()[0],
        )
        for row in json.loads(Path(path).read_bytes())
    ]
