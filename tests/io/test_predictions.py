import json

import pytest

from mmvqa.errors import UserError
from mmvqa.evaluation.scoring import score
from mmvqa.io.prediction_files import read_predictions
from mmvqa.io.prediction_files.opening import PredictionSettings
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import read_reply

CHOICE = [Record("v_1", "v", "Q", "dog", ("cat", "dog"), 1, duration=30)]
OPEN = [Record(str(i), "v", "Q", a) for i, a in enumerate(["man", "dog", "emu", "yak"])]
COUNT = [Record("0", "v", "Q", "3")]


@pytest.fixture
def read(tmp_path):
    def save_and_read(records, *contents):
        paths = [tmp_path / f"file{i}" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return list(read_predictions(paths, records).values())

    return save_and_read


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "xlsx", "parquet"])
def test_a_dump_is_read_back(tmp_path, suffix):
    records = [*CHOICE, Record("-clip_0", "-clip", "=Q", "007", window=(1, 2.5))]
    written = [
        Prediction("v_1", "dog", 1, clip_times=[(0, 2), (2, 4)], span=(2, 4)),
        Prediction("-clip_0", "007"),
    ]
    write_dump(path := tmp_path / f"dump.{suffix}", list(map(dump_row, written, records)))
    assert path.read_bytes().startswith(b"{") is (suffix == "jsonl")
    assert list(read_predictions([path], records).values()) == written


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"v_1": {"prediction": 0, "answer": 1}}, Prediction("v_1", prediction_index=0)),
        ({"v_1": 0}, Prediction("v_1", prediction_index=0)),
        ({"v_1": -1}, Prediction("v_1", prediction_index=-1)),
        ({"v_1": "Cat"}, Prediction("v_1", "cat", 0, reply="Cat")),
        ({"v_1": [1, 2.5]}, Prediction("v_1", span=(1, 2.5))),
        ({"results": [{"question_id": "v_1", "prediction": 0}]}, Prediction("v_1", None, 0)),
        ("id;prediction_index;span\nv_1;1;[1, 2]\n", Prediction("v_1", None, 1, span=(1, 2))),
    ],
)
def test_formats(read, content, expected):
    assert read(CHOICE, content) == [expected]


def test_answers_and_spans_come_from_two_files(read):
    merged = read(CHOICE, {"v_1": [1, 2]}, {"v_1": 1})
    assert merged == [Prediction("v_1", prediction_index=1, span=(1, 2))]


def test_class_labels_are_decoded_and_the_unknown_label_is_never_an_answer(read):
    pairs = [(2, 1), (2, 2), (0, 0), (9, 0)]
    content = {i: {"prediction": p, "answer": a} for i, (p, a) in enumerate(pairs)}
    assert [p.prediction for p in read(OPEN, content)] == ["dog", "dog", "", ""]


@pytest.mark.parametrize("content", [{"0": 4.0}, {"0": {"prediction": 4, "answer": 3}}])
def test_counts_are_not_labels(read, content):
    assert read(COUNT, content) == [Prediction("0", "4", reply="4")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"v_1": {"prediction": 0, "answer": 0}}, "1 of them differ"),
        ({"v_1": [0.2, 0.6]}, "fractions of the video"),
    ],
)
def test_warnings(read, content, message):
    with pytest.warns(UserWarning, match=message):
        read(CHOICE, content)


@pytest.mark.filterwarnings("ignore:.*no question texts")
@pytest.mark.parametrize(
    ("records", "content", "message"),
    [
        (CHOICE, {"v_1": 2}, "item 1.*Count them from 0"),
        (CHOICE, {"v_1": 0.5}, "is not an index"),
        (CHOICE, {"v_1": "1"}, "no prediction is the text of an option.*--prediction-as"),
        (CHOICE, {"v_1": [2, 1]}, "ends before it starts"),
        (CHOICE, [{"id": "v_1", "pred": "A", "response": "B"}], "--prediction-column"),
        (CHOICE, [{"doc_id": 0, "filtered_resps": [[1.5, 0], [2, 1]]}], "2 replies or likelihoods"),
        (CHOICE, {"1": 1}, 'look like "1", theirs like "v_1"'),
        (CHOICE, {"v_1": [1, 2, 3]}, "is not a span"),
        (CHOICE, '{"v_1": [1, NaN]}', "is not a span"),
        (CHOICE, '{"id": "v_1", "prediction": 1}\n' * 2, "line 2: this is a second prediction"),
        (CHOICE, [{"id": "v_1", "question": "Q", "answer": "dog"}], "holds no predictions"),
        (CHOICE, [{"prediction": "dog"}], "no predictions with ids"),
        (OPEN, {"0": 5}, "predicts class labels"),
        ([Record("0", "v", "Q", "1", ("1", "2"), 0)], {"0": 1}, "an option's text or its index"),
    ],
)
def test_refusals(read, records, content, message):
    with pytest.raises(UserError, match=f"file0.*{message}"):
        read(records, content)


AWKWARD = [
    (Record("0", "v", "Who?", "man"), "A man.", "stop"),
    (Record("1", "v", "Is it shut?", "no"), "<think>Yes?</think>No, it is not.", "stop"),
    (Record("2", "v", "What?", "dog", ("cat", "dog"), 1), "It is a dog. It is not asleep.", "stop"),
    (Record("3", "v", "Which?", "dog", ("cat", "dog"), 1), "I would say a dog, or", "length"),
    (Record("4", "v", "Where?", "home"), "", "stop"),
    (Record("5", "v", "When?", "noon"), "", "content_filter"),
    (Record("6", "v", "Why?", "dog", ("cat", "dog"), 1), "Hard to tell.", "stop"),
]
ASKED = [record for record, _, _ in AWKWARD]
LIVE = {record.id: read_reply(record, reply, ending) for record, reply, ending in AWKWARD}


def test_a_log_is_parsed_as_live_replies_are(read):
    log = [dict(id=r.id, response=reply, finish_reason=ending) for r, reply, ending in AWKWARD]
    assert read(ASKED, log) == list(LIVE.values())
    scores = score(ASKED, LIVE)
    assert [scores[name] for name in ("failed", "unparsed", "missing")] == [3, 1, 0]
    assert scores["accuracy"] == pytest.approx(100 * 3 / 7)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx", "parquet"])
def test_a_dump_of_replies_scores_as_they_did(tmp_path, suffix):
    write_dump(path := tmp_path / f"dump.{suffix}", list(map(dump_row, LIVE.values(), ASKED)))
    assert score(ASKED, read_predictions([path], ASKED)) == score(ASKED, LIVE)


@pytest.mark.parametrize("number", ["", "_2"])
def test_an_answer_beside_its_reply_is_not_parsed_again(tmp_path, number):
    records = [OPEN[0], Record("1", "v", "Q", "a", ("b", "a"), 1), OPEN[2], OPEN[3]]
    (path := tmp_path / "asked.csv").write_text(
        f"id,prediction{number},reply{number},error{number}\n"
        "0,Answer: emu,man,\n1,a,B,\n2,emu,emu and,Cut off.\n3,,,No such video.\n"
    )
    settings = PredictionSettings(prediction_column="prediction_2" if number else None)
    found = read_predictions([path], records, settings=settings)
    assert [p.prediction for p in found.values()] == ["Answer: emu", "a", "emu", None]
    scores = score(records, found)
    assert [scores[name] for name in ("accuracy", "failed", "missing")] == [25, 1, 1]


def test_a_dumps_replies_can_be_parsed_again(tmp_path):
    stale = Prediction("v_1", "cat", 0, reply="Not a cat. The answer is B.")
    write_dump(path := tmp_path / "dump.jsonl", [dump_row(stale, CHOICE[0])])
    again = read_predictions([path], CHOICE, settings=PredictionSettings(prediction_column="reply"))
    assert again["v_1"].prediction_index == 1


def test_another_tools_error_column_is_not_ours(read):
    (found,) = read(COUNT, [dict(id="0", prediction="3", error="0.25")])
    assert found.error is None


def test_a_finish_reason_counts_beside_an_index(read):
    (found,) = read(CHOICE, [dict(id="v_1", prediction=1, finish_reason="MAX_TOKENS")])
    assert "ran out of tokens" in found.error


def test_a_second_file_replaces_a_failed_reply(read):
    for files in ({"0": ""}, {"0": "man"}), ({"0": "man"}, {"0": ""}):
        assert read(OPEN, *files) == [Prediction("0", "man", reply="man")]
