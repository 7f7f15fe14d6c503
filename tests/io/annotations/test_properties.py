import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmvqa.errors import UserError
from mmvqa.io.annotations import read_annotations, split_by_video
from mmvqa.io.records import Record

texts = st.one_of(
    st.sampled_from(["none", "null", "NA", "007", "1.0", "1e5", "true", "=A1"]),
    st.text("ab é€\"',;|\t\n\\[{", min_size=1, max_size=8).map(str.strip).filter(bool),
)
NAMES = [
    "id",
    "video",
    "question",
    "answer",
    "answer_index",
    "options",
    "a0",
    "a1",
    "spans",
    "start",
    "end",
    "qid",
    "type",
]
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | texts
    | st.text("01.,:-[] ", max_size=7),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "qa"


@given(
    st.lists(st.tuples(texts, texts, texts), min_size=1, max_size=4),
    st.sampled_from([",", ";", "\t", "json", "jsonl"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]),
    st.permutations(["id", "video", "question", "answer", "type"]),
)
def test_what_is_written_is_read_back(path, cells, form, encoding, order):
    records = [Record(f"q{i}", "a.mp4", q, a, type=kind) for i, (q, a, kind) in enumerate(cells)]
    rows = [{name: getattr(record, name) for name in order} for record in records]
    out = io.StringIO()
    if form == "json":
        json.dump(rows, out, ensure_ascii=False)
    elif form == "jsonl":
        out.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    else:
        csv.writer(out, delimiter=form).writerows([order, *(row.values() for row in rows)])
    path.write_bytes(out.getvalue().encode(encoding))
    assert read_annotations(path) == records


def assert_sound_or_refused(path):
    with suppress(UserError):
        records = read_annotations(path)
        assert len({record.id for record in records}) == len(records) > 0
        for record in records:
            assert all(isinstance(t, str) and t for t in (record.id, record.video, record.question))
            assert all(start <= end for start, end in record.spans or ())
            if record.options and record.answer:
                assert record.options[record.answer_index] == record.answer


@settings(max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from(NAMES), values, max_size=3), max_size=2))
def test_any_json_values_are_read_soundly_or_refused(path, rows):
    path.write_text(json.dumps([{"video": "v", "question": "Q"} | row for row in rows]))
    assert_sound_or_refused(path)


@settings(max_examples=150)
@given(st.integers(0, 90), st.integers(0, 5), st.binary(max_size=4))
def test_damaged_files_are_read_soundly_or_refused(path, place, lost, inserted):
    data = (
        b'id,video,question,answer,a0,a1,spans\n1,v,"Who, now?",x,x,y,1-2\n2,w,Why?,y,x,y,0:01-3\n'
    )
    path.write_bytes(data[:place] + inserted + data[place + lost :])
    assert_sound_or_refused(path)


@given(st.lists(st.integers(0, 30), max_size=60), st.integers(0, 9), st.randoms())
def test_a_split_divides_whole_videos_whatever_the_order(videos, seed, random):
    records = [Record(str(i), f"{v}{'.mp4' * (i % 2)}", "Q") for i, v in enumerate(videos)]
    fractions = {"train": 0.9, "val": 0.05, "test": 0.05}
    parts = split_by_video(records, fractions, seed)
    again = split_by_video(random.sample(records, len(records)), fractions, seed)
    assert all({r.id for r in parts[name]} == {r.id for r in again[name]} for name in fractions)
    assert sum(map(len, parts.values())) == len(records)
    in_parts = [{videos[int(r.id)] for r in part} for part in parts.values()]
    assert sum(map(len, in_parts)) == len(set(videos))
    assert sum(map(bool, in_parts)) == min(3, len(set(videos)))
