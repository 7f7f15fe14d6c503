import csv
import json
import signal

import openpyxl
import pytest

from mmvqa.apis import VideoQAInferencer
from mmvqa.cli import main
from mmvqa.inference.table import TableJob
from tests import jobs
from tests.stored import MODEL, edited
from tests.toy import write_color_video

ROWS = [
    ["Video", "my note", "Question", "prediction"],
    ["a.mp4", "=1+1", "who is there?", "007"],
    ["broken", "-5", "who is there?", ""],
    ["b", "café \x1b", "what color is the wall?", "x"],
    ["absent", "", "who?", ""],
    ["a.mp4", "@home", "what color is the wall?", ""],
]


@pytest.fixture
def table(tmp_path):
    (
        write_color_video(tmp_path / "clips" / "a.mp4", 1),
        write_color_video(tmp_path / "clips" / "b.mp4", 2),
    )
    (tmp_path / "clips" / "broken.mp4").write_text("no video")
    with (tmp_path / "mine.csv").open("w", newline="") as file:
        csv.writer(file).writerows(ROWS)
    return tmp_path / "mine.csv"


def run(table, out, *flags, model=MODEL):
    return main(["ask", *map(str, [model, "--table", table, "--out", out, *flags])])


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_each_format_has_the_answers_and_a_bad_video_fails_its_own_rows(table, tmp_path, capsys):
    model = edited(tmp_path / "model.pth", {"model.head.answers.0": "=nobody"})
    for suffix in ("csv", "xlsx", "jsonl"):
        assert (
            run(table, tmp_path / f"out.{suffix}", "--videos", tmp_path / "clips", model=model) == 0
        )
    assert "Answered 3 of 5 rows, and 2 failed" in capsys.readouterr().out
    (alone,) = VideoQAInferencer(model)(tmp_path / "clips" / "a.mp4", "who is there?")[
        "predictions"
    ]
    assert alone["prediction"] == "=nobody" and not list(tmp_path.glob("*.partial"))
    figures = [round(alone["confidence"], 4), *(round(time, 2) for time in alone["span"])]

    header, *lines = read_csv(tmp_path / "out.csv")
    assert header == [
        *ROWS[0],
        *(f"{n}_2" for n in ("prediction", "confidence", "evidence_start", "evidence_end", "note")),
    ]
    assert [line[1] for line in lines] == ["'=1+1", "-5", "café \x1b", "", "'@home"]
    assert lines[0][3:5] == ["007", "'=nobody"] and list(map(float, lines[0][5:8])) == figures
    assert "Cannot read the video" in lines[1][-1] and "absent is not in" in lines[3][-1]
    assert [bool(line[4]) for line in lines] == [True, False, True, False, True]

    first = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in first[:8]] == [*ROWS[1], "=nobody", *figures]
    assert {cell.data_type for cell in first[:5]} == {"s"}

    dump = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["id"] for row in dump] == ["a.mp4_0", "broken_0", "b_0", "absent_0", "a.mp4_1"]
    assert dump[1]["prediction"] is None and "error" in dump[1] and dump[0]["video"] == "a.mp4"
    assert main(["score", str(tmp_path / "out.jsonl"), "--ann", str(table), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["missing"] == 2


def test_one_bad_question_fails_alone_and_both_kinds_mix(table, tmp_path, tiny):
    table.write_text(f"video,question,options\na,who?,\na,{'a ' * 600},\na,which?,cat | dog\n")
    assert run(table, tmp_path / "out.csv", "--no-evidence", model=tiny("blip")) == 0
    _, free, long, chosen = read_csv(tmp_path / "out.csv")
    assert free[4] and "limit of 500" in long[-1] and chosen[3] in ("cat", "dog")


def test_a_row_may_have_one_option_or_an_empty_one(table, tmp_path, tiny):
    rows = [dict(video="a", question="which?", options=one) for one in (["cat"], ["", "dog", ""])]
    (table := table.with_suffix(".json")).write_text(json.dumps(rows))
    out = tmp_path / "out.jsonl"
    assert run(table, out, "--no-evidence", model=tiny("blip")) == 0
    found = [json.loads(line) for line in out.read_text().splitlines()]
    chosen = [(row["prediction"], row["prediction_index"], row["error"]) for row in found]
    assert chosen == [("cat", 0, None), ("dog", 1, None)]


def test_a_folder_of_videos_is_pointed_to_a_table_and_to_find(table, capsys):
    assert main(["ask", str(MODEL), str(table.parent / "clips"), "who?"]) == 2
    message = " ".join(capsys.readouterr().err.split())
    assert "is a folder of videos" in message and "--table" in message and "mmvqa find" in message


def stop_at_the_second_video(table, out, sent):
    answer = VideoQAInferencer._answer

    def ask(inferencer, records, *arguments):
        if records[0].video.endswith("b.mp4"):
            signal.raise_signal(sent)
        return answer(inferencer, records, *arguments)

    VideoQAInferencer._answer = ask
    return run(table, out)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_keeps_its_rows_and_goes_on(sent, status, table, tmp_path, monkeypatch):
    out = tmp_path / "out.csv"
    assert jobs.finish(jobs.start(stop_at_the_second_video, table, out, sent)) == [status]
    assert [bool(line[4]) for line in read_csv(out)[1:]] == [True, False, False, False, True]
    assert read_csv(out)[3][-1] == "Not answered yet."
    journal = (tmp_path / "out.csv.partial").read_text() + '{"cut'

    asked, ask = [], TableJob._ask
    monkeypatch.setattr(TableJob, "_ask", lambda *a: asked.append(a[2]) or ask(*a))
    for model, is_asked in ((MODEL, False), (edited(tmp_path / "other.pth", {}), True)):
        (tmp_path / "out.csv.partial").write_text(journal)
        assert run(table, out, model=model) == 0
        assert any(video.endswith("a.mp4") for video in asked) is is_asked
    assert run(table, tmp_path / "whole.csv") == 0
    assert out.read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_mistakes_are_named_and_spoil_nothing(table, tmp_path, capsys):
    before, earlier = table.read_bytes(), tmp_path / "earlier.csv"
    earlier.write_text("kept")
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        ((table,), "would overwrite an input"),
        ((tmp_path / "out.pdf",), "must end in"),
        ((earlier, "--videos", tmp_path / "empty"), "No row could be answered"),
        ((earlier, "--json"), "takes no video"),
    ]:
        assert run(table, *arguments) == 2
        assert message in capsys.readouterr().err
    assert (table.read_bytes(), earlier.read_text()) == (before, "kept")
