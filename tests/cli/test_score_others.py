"""Other tools' predictions, and annotations that changed after the predictions were made."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest

from mmvqa.cli import main
from mmvqa.io.annotations import read_annotations
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.tables.writing import write_table

OPTIONS = ["up", "down", "left"]
ROWS = [
    dict(video="a.mp4", question="Where to?", candidates=OPTIONS, answer="up"),
    dict(video="a.mp4", question="Where to then?", candidates=OPTIONS, answer="down"),
    dict(video="b.mp4", question="Where to?", candidates=OPTIONS, answer="left"),
    dict(video="b.mp4", question="Where to?", candidates=OPTIONS[::-1], answer="left"),
]
IDS = ["a.mp4_0", "a.mp4_1", "b.mp4_0", "b.mp4_1"]
REPLIES = ["A.", "The answer is (B)", "Cannot tell", "left"]


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Score a file's name or a JSON value. Gives the figures, or None, and what was said."""
    monkeypatch.chdir(tmp_path)

    def run(predictions, *flags, ann=ROWS):
        files = []
        for name, content in (("said.json", predictions), ("qa.json", ann)):
            if not isinstance(content, str | Path):
                Path(name).write_text(json.dumps(content))
            files.append(str(content) if isinstance(content, str | Path) else name)
        status = main(["score", files[0], "--ann", files[1], "--json", *flags])
        out, said = capsys.readouterr()
        return None if status else json.loads(out), said

    return run


def prompt(row):
    options = "".join(f"({'ABC'[n]}) {text}\n" for n, text in enumerate(row["candidates"]))
    return f"Select the best answer.\nQuestion:{row['question']}\nOption:\n{options}Only a letter."


def lmms_log(wrap=str):
    pairs = enumerate(zip(ROWS, REPLIES, strict=True))
    return [
        dict(doc_id=n, input=prompt(row), filtered_resps=wrap(said)) for n, (row, said) in pairs
    ]


def under(id_name, name):
    return [{id_name: id_, name: said} for id_, said in zip(IDS, REPLIES, strict=True)]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (lmms_log(), []),
        (lmms_log(lambda reply: [reply])[::-1], []),
        (under("qid", "pred"), []),
        ([row | dict(prompt="Be brief.") for row in under("id", "prediction")], []),
        (under("question_id", "answer"), []),
        (under("Name", "Said"), ["--id-column", "Name", "--prediction-column", "Said"]),
        ({"a.mp4": dict(enumerate(REPLIES[:2])), "b.mp4": dict(enumerate(REPLIES[2:]))}, []),
        ([row | dict(response=said) for row, said in zip(ROWS, REPLIES, strict=True)][::-1], []),
    ],
)
def test_layouts(score, content, flags):
    scores, _ = score(content, *flags)
    assert [scores[name] for name in ("accuracy", "unparsed", "missing")] == [75, 1, 0]


@pytest.mark.parametrize("name", ["out.xlsx", "out.tsv"])
def test_a_vlmevalkit_table_scores_against_the_benchmark_or_itself(score, name):
    rows = [[n, *map(str, row.values()), REPLIES[n]] for n, row in enumerate(ROWS)]
    write_table(Path(name), [["index", *ROWS[0], "prediction"], *rows])
    assert [score(name, ann=ann)[0]["accuracy"] for ann in (ROWS, ROWS[::-1], name)] == [75] * 3


def test_a_log_by_place_is_refused_for_another_order(score):
    scores, said = score(lmms_log(), ann=[ROWS[1], ROWS[0], *ROWS[2:]])
    assert scores is None and "Give the file that it was made from" in said


@pytest.mark.parametrize("suffix", ["jsonl", "xlsx"])
def test_sorting_or_respelling_the_annotations_changes_no_score(score, suffix):
    rows = [row | dict(start=start, end=9) for row in ROWS for start in (0, 5)]
    Path("qa.json").write_text(json.dumps(rows))
    records = read_annotations("qa.json")
    said = [Prediction(r.id, r.options[n % 3], n % 3) for n, r in enumerate(records)]
    write_dump(dump := f"dump.{suffix}", list(map(dump_row, said, records)))
    expected = score(dump, ann=rows)
    assert expected[0]["accuracy"] == 37.5 and not expected[1]
    for seed in range(5):
        assert score(dump, ann=random.Random(seed).sample(rows, len(rows))) == expected
    assert score(dump, ann=[row | dict(video=f"clips/{row['video']}") for row in rows]) == expected
    assert score(dump, ann=rows[1:])[0]["unknown"] == 1
    assert score(dump, ann=[rows[0] | dict(question="Why?"), *rows[1:]])[0] is None


def test_an_index_follows_its_option_when_the_options_are_reordered(score):
    Path("qa.json").write_text(json.dumps(ROWS[:1]))
    (record,) = read_annotations("qa.json")
    write_dump("dump.jsonl", [dump_row(Prediction(record.id, "up", 0), record)])
    write_dump(
        "bare.jsonl", [dump_row(Prediction(record.id, "up", 0), replace(record, options=None))]
    )
    moved = [ROWS[0] | dict(candidates=["down", "left", "up"])]
    assert [score(name, ann=moved)[0]["accuracy"] for name in ("dump.jsonl", "bare.jsonl")] == [
        100
    ] * 2


def test_predictions_without_questions_get_a_warning_unless_the_ids_are_the_files_own(score):
    assert "order of the annotations' rows" in score(under("id", "prediction"))[1]
    named = [row | dict(id=id_) for row, id_ in zip(ROWS, IDS, strict=True)]
    assert not score(under("id", "prediction"), ann=named)[1]


def test_letters_among_options_that_are_letters(score):
    ann = [
        dict(id="x", video="v", question="Q", options=["b", "k", "a"], answer="b"),
        dict(id="y", video="v", question="Q", options=["m", "t", "r"], answer="t"),
    ]
    assert score(dict(x="A", y="B"), ann=ann)[0]["accuracy"] == 100
    assert score(dict(x="b", y="t"), ann=ann)[0]["accuracy"] == 100
    assert "--prediction-as letter|text" in score(dict(x="A"), ann=ann)[1]
    forms = [score(dict(x="A"), "--prediction-as", form, ann=ann)[0] for form in ("letter", "text")]
    assert [scores["accuracy"] for scores in forms] == [50, 0]


def test_letters_follow_the_options_that_the_model_saw(score):
    seen = dict(video="a.mp4", question="Where to?", prediction="C")
    for options in (dict(choices=["Left", "Down", "Up"]), dict(A="left", B="down", C="up")):
        assert score([seen | options], ann=ROWS[:1])[0]["accuracy"] == 100


def test_one_stale_answer_does_not_make_counts_class_labels(score):
    ann = [dict(id=n, video="v", question="Q", answer=2 + n % 2) for n in range(6)]
    said = [dict(id=row["id"], prediction=row["answer"], answer=row["answer"]) for row in ann]
    said[0]["answer"] = 3
    scores, warned = score(said, ann=ann)
    assert scores["accuracy"] == 100 and "1 of them differ" in warned


def test_a_log_of_one_repeated_question_is_warned_of(score):
    ann = [dict(video=name, question="Who?", answer=name * 2) for name in "abcd"]
    log = [dict(doc_id=n, input="Who?", filtered_resps=row["answer"]) for n, row in enumerate(ann)]
    assert "tell its rows apart" in score(log, ann=ann)[1]
    assert "second prediction" in score([*log, log[0]], ann=ann)[1]


@pytest.mark.parametrize("replies", [("Caption B", "Option 2: A kite falls."), ("B", "2")])
def test_options_with_worded_labels(score, replies):
    ann = [
        dict(
            id=word,
            video="v",
            question=f"Which?\n{word} {first}: A kite rises.\n{word} {second}: A kite falls.",
            answer=f"{word} {second}: A kite falls.",
        )
        for word, (first, second) in (("Caption", "AB"), ("Option", "12"))
    ]
    said = [row | dict(prediction=reply) for row, reply in zip(ann, replies, strict=True)]
    for content in (said, {row["id"]: row["prediction"] for row in said}):
        scores, warned = score(content, ann=ann)
        assert (scores["accuracy"], scores["unparsed"], warned) == (100, 0, "")


def test_numbers_from_one(score):
    said = dict(zip(IDS, "1231", strict=True))
    assert score(said, "--prediction-as", "from1")[0]["accuracy"] == 100


@pytest.mark.parametrize(
    ("model", "right", "unparsed", "missing"), [("video-llava", 720, 0, 0), ("gemini", 1009, 4, 12)]
)
def test_real_tempcompass_logs(score, real_data, model, right, unparsed, missing):
    ann = real_data / "newer/tempcompass/multi-choice.json"
    scores, said = score(real_data / f"logs/tempcompass_{model}.json", ann=ann)
    assert scores["accuracy"] == pytest.approx(100 * right / 1580) and not said
    assert (scores["unparsed"], scores["missing"]) == (unparsed, missing)


@pytest.mark.parametrize(("task", "published"), [("yes_no", 56.38), ("caption_matching", 63.34)])
def test_tempcompass_published_scores(score, real_data, task, published):
    log = real_data / f"logs/tempcompass_video-llava_{task}.json"
    scores, said = score(log, ann=real_data / f"newer/tempcompass/{task}.json")
    assert scores["accuracy"] == pytest.approx(published, abs=0.1) and not said
