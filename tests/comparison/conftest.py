import json

import pytest

from tests.toy import COLORS, write_color_video


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Six videos of one colour each, with open questions and with multiple choice."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("READER_LOG", str(tmp_path / "calls.log"))
    rows = []
    for n in range(6):
        write_color_video(tmp_path / "videos" / f"{n}.mp4", n)
        asked = dict(video=f"{n}.mp4", answer=list(COLORS)[n % 3])
        rows += [
            dict(id=f"{n}-{i}", question=f"what color is {n}.{i}?", **asked) for i in range(n + 1)
        ]
    (tmp_path / "open.json").write_text(json.dumps(rows))
    choices = [row | dict(id=f"c{row['id']}", options=list(COLORS)) for row in rows]
    (tmp_path / "choice.json").write_text(json.dumps(choices))
    return tmp_path
