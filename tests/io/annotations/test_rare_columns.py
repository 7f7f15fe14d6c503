"""Rows keyed by number, rare names of columns, and a question's time of asking."""

import json
import warnings

import pytest

from mmvqa.errors import UserError
from mmvqa.io.prediction_files import read_predictions
from mmvqa.io.records import Record, record_line

ASKED = dict(question="Who?", options=["hen", "duck"])


@pytest.mark.parametrize("video", ["vid", "video_uid", "key"])
@pytest.mark.parametrize("answer", ["GT", "ans"])
def test_rare_names(read, video, answer):
    row = ASKED | {video: "pond", answer: "B"}
    expected = Record("7", "pond", "Who?", "duck", ("hen", "duck"), 1)
    assert read([row | dict(idx=7)]) == read({"7": row}) == [expected]
    assert read(f"idx,{video},question,A,B,{answer}\n7,pond,Who?,hen,duck,B\n") == [expected]


def test_usual_names_keep_their_meaning_beside_rare_ones(read):
    row = dict(video="pond", question="Who?", answer="me", vid="x", key="y", GT="z", idx=7)
    assert read([row]) == [Record("pond_0", "pond", "Who?", "me")]


@pytest.mark.parametrize(
    ("cells", "message"),
    [(dict(vid="a", video_uid="b"), "could be in"), (dict(vid="a", GT="A", ans="B"), "may hold")],
)
def test_two_rare_names_are_not_chosen_between(read, cells, message):
    with pytest.raises(UserError, match=message):
        read([ASKED | cells])


def test_columns_keyed_by_number_as_pandas_writes_them(read):
    columns = dict(video={"0": "a", "1": "b"}, question={"0": "Who?", "1": "Why?"})
    assert read(columns) == [Record("a_0", "a", "Who?"), Record("b_0", "b", "Why?")]


@pytest.mark.parametrize("wrap", [lambda row: {"0": row, "1": row}, lambda row: dict(data=[row])])
def test_the_error_lists_the_rows_own_columns(read, wrap):
    with pytest.raises(UserError, match=r'no "video" column \(found: "question", "options", "cl'):
        read(wrap(ASKED | dict(clip="a")))


def test_idx_in_predictions(read, tmp_path):
    def predicted(records, *ids):
        rows = [dict(idx=id_, response=f"r{id_}") for id_ in ids]
        (path := tmp_path / "p.json").write_text(json.dumps(rows))
        return [read_predictions([path], records)[record.id].prediction for record in records]

    for name in ("id", "idx"):
        records = read([{name: n, "video": "v", "question": "Who?", "answer": "x"} for n in (2, 1)])
        assert predicted(records, 1, 2) == ["r2", "r1"]
    records = read([dict(id=n, video="v", question="Who?", answer="x") for n in (1, 2)])
    with pytest.raises(UserError, match="--id-column idx"):  # It counts the rows.
        predicted(records, 0, 1)


@pytest.mark.parametrize("name", ["time_stamp", "realtime", "ask_time", "window_end"])
def test_a_time_of_asking_ends_a_window_from_the_start(read, name):
    asked = [ASKED | {name: time} for time in ("00:01:30", 10, None)]
    nested, flat = [dict(video_path="v", questions=asked)], [q | dict(video="v") for q in asked]
    for content in (nested, flat):
        assert [record.window for record in read(content)] == [(0, 90), (0, 10), None]
    assert [record.window for record in read(flat, columns={"window": ""})] == [None] * 3


def test_a_timestamp_may_be_something_else(read):
    with pytest.warns(UserWarning, match="window_end=timestamp"):
        assert read(content := "video,question,timestamp\nv,Who?,12\n")[0].window is None
    assert read(content, columns={"window_end": "timestamp"})[0].window == (0, 12)
    with warnings.catch_warnings(action="error"):
        for date in ("2024-05-01 10:00", 1714557600):
            assert read(f"video,question,time_stamp\nv,Who?,{date}\n")[0].window is None


def test_longvideobench_names_its_subtitles(read):
    row = dict(id="x", video_id="x", video_path="x.mp4", question="Who?", candidates=["a", "b"])
    row |= dict(correct_choice=0, subtitle_path="x_en.json", starting_timestamp_for_subtitles=7.5)
    (record,) = read([row])
    for found in (record, *read(record_line(record))):
        assert (found.subtitle_file, found.subtitle_offset) == ("x_en.json", 7.5)


@pytest.mark.parametrize("second", ["", "7"])
def test_an_idx_that_is_empty_or_repeats_is_no_id(read, second):
    records = read(f"idx,video,question,GT\n7,a,Who?,me\n{second},b,Who?,you\n")
    assert [(record.id, record.answer) for record in records] == [("a_0", "me"), ("b_0", "you")]
