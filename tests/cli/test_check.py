import json
from pathlib import Path

import pytest
from PIL import Image

from mmvqa.cli import main


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    header = "id,video,question,answer,type,notes\n"
    Path("train.csv").write_text(header + "1,a,Q,Cat,what,\n2,a,Q,cat,what,\n3,b,Q,man,who,\n")
    Path("val.csv").write_text(header + "4,c,Q,CAT,what,\n5,c,Q,emu,what,\n")

    def run(*args):
        status = main(["check", *args])
        out, err = capsys.readouterr()
        return status, out, err

    return run


def test_summary(check):
    status, out, _ = check("val.csv", "train.csv")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert "coverage 50.0% of the answers occur in train.csv (1 do not)" in lines
    assert lines[lines.index("train.csv") + 1 :] == [
        "layout table",
        "questions 3",
        "videos 2",
        "types what (2), who (1)",
        "answers 2 distinct: cat (2), man (1)",
        "coverage 66.7% of the answers occur more than once",
        "duplicate ids 0",
        "unused columns notes",
        "",
        "No problems found.",
    ]


def test_rows_are_json_lines_that_read_back_the_same(check):
    Path("qa.csv").write_text("clip,question,answer,A,B,spans\nv,Q,1,1,0,1-2\n")
    status, out, _ = check("qa.csv", "--rows", "--column", "video=clip", "--answer-as", "from0")
    assert status == 0
    assert json.loads(out) == {
        "id": "v_0",
        "video": "v",
        "question": "Q",
        "answer": "0",
        "options": ["1", "0"],
        "answer_index": 1,
        "spans": [[1, 2]],
    }
    Path("rows.jsonl").write_text(out)
    assert check("rows.jsonl", "--rows")[1] == out


def test_duplicate_ids_fail_after_the_summary(check):
    Path("val.csv").write_text("id,video,question\n4,c,Q\n5,c,Q\n4,d,Q\n")
    status, out, err = check("val.csv")
    assert status == 2
    assert "questions      3" in out
    assert '"4" in lines 2, 4' in err


def test_shared_videos_are_a_warning_however_they_are_spelled(check):
    Path("val.csv").write_text("video,question\n./b.mp4,Q\nc,Q\n")
    status, out, _ = check("train.csv", "val.csv")
    assert status == 0
    assert "videos shared between train.csv and val.csv: 1." in out
    assert "\n  b\n" in out


def test_missing_unreadable_and_ambiguous_videos_are_all_reported(check):
    Path("videos/frames").mkdir(parents=True)
    for name in ("a.gif", "frames/1.png", "twin.gif"):
        Image.new("RGB", (16, 16)).save(f"videos/{name}")
    for name in ("b.mp4", "twin.mp4"):
        Path("videos", name).write_text("not a video")
    Path("test.csv").write_text("video,question\nframes,Q\ntwin,Q\n")
    status, out, err = check("train.csv", "val.csv", "test.csv", "--videos", "videos")
    assert status == 2
    assert "3 found, 1 missing, 1 unreadable" in out
    assert all(text in err for text in ("questions:\n  c\n", "b.mp4", "twin.gif", "twin.mp4"))


def test_text_from_the_file_cannot_control_the_terminal(check):
    text = "[bold]\x1b[2J\x9b\u202e\ud800"
    row = dict.fromkeys(["id", "video", "question", "answer", "type", text], text)
    Path("qa.json").write_text(json.dumps([row, row]))
    Path("one.json").write_text(json.dumps([row]))
    _, out, err = check("qa.json", "one.json", "--videos", ".")
    assert "[bold]\\x1b[2J" in out
    assert (out + err + check("one.json", "--rows")[1]).replace("\n", "").isprintable()
