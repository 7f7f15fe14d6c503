import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from mmvqa.evaluation.intervals import full_scores
from mmvqa.evaluation.sources import source_of, with_sources
from mmvqa.io import Prediction, Record
from mmvqa.io.annotations import read_annotations
from mmvqa.io.records import record_line


def groups(records):
    found = {}
    for record in with_sources(records):
        found.setdefault(source_of(record), set()).add(record.video)
    return sorted(sorted(videos) for videos in found.values() if len(videos) > 1)


def records_of(rows):
    return [Record(str(n), *row) for n, row in enumerate(rows)]


def test_copies_share_a_question_whatever_its_answer_and_the_order_of_its_options():
    rows = [
        (f"{n}{copy}", "Which way?", f"thing{n} {way}", (f"thing{n} {way}", f"thing{n} {other}"))
        for n in range(10, 30)
        for copy, way, other in (("a", "up", "down"), ("b", "down", "up"))
    ]
    assert groups(records_of(rows)) == [[f"{n}a", f"{n}b"] for n in range(10, 30)]


def test_stock_questions_join_no_videos():
    rng = np.random.default_rng(0)
    words = [
        ["man", "woman", "boy", "girl", "dog", "cat"],
        ["doing", "holding", "eating", "riding", "pushing"],
    ]
    for videos, each in ((40, 1), (200, 3)):
        asked = ("what is the {} {}".format(*map(rng.choice, words)) for _ in range(videos * each))
        assert groups(records_of((f"v{n // each}", text) for n, text in enumerate(asked))) == []


def test_one_odd_question_among_many_joins_no_videos():
    rows = [(f"v{v}", f"what is thing{v} doing at step{n}") for v in range(40) for n in range(10)]
    assert (
        groups(records_of([*rows, *((v, "who lifts a rear bumper") for v in ("v0", "v1"))])) == []
    )


def test_a_chain_of_shared_questions_makes_no_giant_group():
    rows = [(f"v{v}", f"is it thing{v + step}") for v in range(200) for step in (0, 1)]
    assert 2 <= max(map(len, groups(records_of(rows)))) <= 32


def test_a_column_names_the_sources_and_is_written_back(tmp_path):
    films = ["x"] * 50 + ["v99", "", "y"]
    rows = [dict(video=f"v{n}", question="?", answer="cat", source=f) for n, f in enumerate(films)]
    (ann := tmp_path / "q.json").write_text(json.dumps([*rows, rows[51] | dict(video="v99")]))
    assert groups(read_annotations(ann)) == []  # Such a column often names a whole dataset.
    records = read_annotations(ann, columns=dict(source="source"))
    assert groups(records) == [sorted(f"v{n}" for n in range(50)), ["v50", "v99"]]
    (again := tmp_path / "again.jsonl").write_text("\n".join(map(record_line, records)))
    assert groups(read_annotations(again)) == groups(records)


def test_copies_add_no_certainty_to_a_score():
    once = records_of((f"v{n:02}", f"is it thing{n}", "ab"[n % 3 == 0]) for n in range(40))
    copies = [replace(r, id=f"{r.id}-{n}", video=f"{r.video}-{n}") for r in once for n in range(3)]
    first, second = (
        full_scores(records, {r.id: Prediction(r.id, "a") for r in records})
        for records in (once, copies)
    )
    assert first["accuracy_low"] == pytest.approx(second["accuracy_low"])


@pytest.mark.parametrize(
    "name",
    ["msvd/test_qa.json", "msrvtt/hqga_val.csv", "nextqa/val.csv", "tgif/Test_count_question.csv"],
)
def test_real_benchmarks_without_copies_keep_their_videos_apart(real_data, name):
    records = with_sources(read_annotations(real_data / name))
    sizes = Counter({record.video: source_of(record) for record in records}.values())
    assert len(sizes) > 0.95 * sizes.total() and max(sizes.values()) <= 5
