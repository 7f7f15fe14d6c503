"""Today's benchmarks, each as one made-up question in its own layout."""

import io
import json
import re
import shlex
from dataclasses import replace

import pyarrow as pa
import pytest
from pyarrow import parquet

from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.io.annotations import read_annotations
from mmvqa.io.annotations.labels import split_options
from mmvqa.io.annotations.reader import read_annotation_file
from mmvqa.io.records import Record

Q, BARE, LETTERED = "How many ducks?", ["1", "0", "2"], ["A. 1", "B. 0", "C. 2"]
INLINE = "\n".join([Q, *LETTERED])
# The right option's text is another's number, so a layout that is misread gives another answer.
CHOICE = Record("pond_0", "pond", Q, "0", tuple(BARE), 1)
OPEN = Record("pond_0", "pond", Q, "two")
MME = dict(video_id="007", videoID="pond", duration="long", sub_category="Birds")
MME_QUESTION = dict(
    question_id="007-1", task_type="Count", question=Q, options=LETTERED, answer="B"
)
LVB = dict(id="x_0", video_id="@x", video_path="pond", question=Q, question_category="S2E")
TURNS = [{"from": "human", "value": f"<image>\n{Q}"}, {"from": "gpt", "value": "two"}]


def as_parquet(*rows):
    parquet.write_table(pa.Table.from_pylist(list(rows)), content := io.BytesIO())
    return content.getvalue()


FILES = {
    "videomme": (as_parquet(MME | MME_QUESTION), replace(CHOICE, id="007-1", type="long")),
    "videomme nested": (
        [MME | dict(questions=[MME_QUESTION])],
        replace(CHOICE, id="007-1", type="long"),
    ),
    "mvbench": (
        [dict(video="pond", question=Q, candidates=BARE, answer="0", start=2, end=5.5)],
        replace(CHOICE, window=(2, 5.5)),
    ),
    "mvbench TVBench": (
        [
            dict(
                video="pond",
                question=Q,
                candidates=BARE,
                answer="0",
                question_id="T",
                start=0,
                end=1,
            )
        ],
        replace(CHOICE, id="T", window=(0, 1)),
    ),
    "egoschema": (
        as_parquet(
            dict(video_idx="pond", question=Q, option=["A. x", "B. y"], answer="1", blob=b"x")
        ),
        Record("pond", "pond", Q, "y", ("x", "y"), 1),
    ),
    "mlvu": (
        [
            dict(
                video="pond", duration=9, question=Q, candidates=BARE, answer="0", question_type="n"
            )
        ],
        replace(CHOICE, type="n"),
    ),
    "mlvu lmms-eval": (
        as_parquet(
            dict(
                video_name="pond",
                duration=9.0,
                question=f"{Q}\n(A) 1\n(B) 0\n(C) 2\n",
                candidates=BARE,
                answer="B",
                task_type="n",
            )
        ),
        replace(CHOICE, type="n"),
    ),
    "longvideobench": (
        [LVB | dict(candidates=BARE, correct_choice=1)],
        replace(CHOICE, id="x_0", type="S2E"),
    ),
    "longvideobench lmms-eval": (
        as_parquet(
            LVB | dict(option0="1", option1="0", option2="2", option3="N/A", correct_choice=1)
        ),
        replace(CHOICE, id="x_0", type="S2E"),
    ),
    "tempcompass": (
        {"pond": {"speed": [dict(question=INLINE, answer="B. 0")]}},
        replace(CHOICE, type="speed"),
    ),
    "star": (
        [
            dict(
                question_id="Sequence_T1_4",
                video_id="pond",
                question=Q,
                answer="0",
                start=1,
                end=2,
                choices=[dict(choice_id=n, choice=text) for n, text in enumerate(BARE)],
            )
        ],
        replace(CHOICE, id="Sequence_T1_4", type="sequence", window=(1, 2)),
    ),
    "perception": (
        {
            "bare": dict(metadata={}),
            "pond": dict(
                metadata={},
                mc_question=[dict(id=0, question=Q, options=BARE, answer_id=1, area="memory")],
            ),
        },
        replace(CHOICE, type="memory"),
    ),
    "tvqa": (
        dict(vid_name="pond", q=Q, qid=3, a0="1", a1="0", a2="2", answer_idx=1, ts="1-2.5"),
        replace(CHOICE, id="3", spans=((1, 2.5),)),
    ),
    "frozenbilm": (
        f"qid,video_id,start,end,question,a0,a1,a2,answer_id\n0,pond,1,2,{Q},1,0,2,1\n",
        replace(CHOICE, window=(1, 2)),
    ),
    "vsibench": ([dict(scene_name="pond", question=Q, ground_truth="B", options=LETTERED)], CHOICE),
    "videochatgpt": ([dict(video_name="pond", Q=Q, A="two")], OPEN),
    "llava": ([dict(id="x", video="pond", conversations=TURNS)], OPEN),
    "table inline": ([dict(video="pond", question=INLINE, answer="B")], CHOICE),
    "table numpy": (f"video,question,options,answer\npond,{Q},['A. 1' 'B. 0' 'C. 2'],B\n", CHOICE),
    "table evidence": (
        [dict(id="pond_0", video="pond", question=Q, candidates=BARE, answer="B", start=1, end=2)],
        replace(CHOICE, spans=((1, 2),)),
    ),
    "table window": (
        f"video,question,answer,window\npond,{Q},two,1-2\n",
        replace(OPEN, window=(1, 2)),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_layouts(read, tmp_path, capsys, name):
    content, record = FILES[name]
    assert read(content) == [record]
    assert read_annotation_file(tmp_path / "qa.txt").layout == name.split()[0]
    assert main(["check", str(tmp_path / "qa.txt"), "--rows"]) == 0
    assert read(capsys.readouterr().out) == [record]


def test_a_flag_overrides_the_layout(read):
    content, record = FILES["mvbench"]
    plain = read(content, layout="table", answer_as="text")
    assert plain == [replace(record, window=None, spans=(record.window,))]
    assert read(content, columns={"window": ""}) == [CHOICE]
    assert read(FILES["table evidence"][0], layout="mvbench")[0].window == (1, 2)


def test_each_exchange_of_a_conversation_is_a_question(read):
    turns = [dict(role="system", content="Hi"), dict(role="user", content=f"{INLINE}\nA letter.")]
    turns += [dict(role="assistant", content="B."), *TURNS]
    lines = [
        json.dumps(dict(id="pond", video="pond", conversations=said)) for said in (turns, TURNS)
    ]
    others = [replace(OPEN, id=f"pond_{number}") for number in (1, 2)]
    assert read("\n".join(lines)) == [CHOICE, *others]


def test_odd_rows_are_read_counted_and_reported(read, tmp_path, capsys):
    odd = (["x"], ["", "y", "x", ""])
    rows = [dict(video="v", question=Q, candidates=options, answer="x") for options in odd]
    assert [(r.options, r.answer_index) for r in read(rows)] == [
        (("x",), 0),
        (("", "y", "x", ""), 2),
    ]
    assert main(["check", str(tmp_path / "qa.txt")]) == 0
    assert "2 with only one, or an empty one: v_0, v_1" in capsys.readouterr().out


def save(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return [folder / f"{name}.json" for name in files]


def test_activitynet_is_joined_by_id_from_either_file(tmp_path):
    asked = [dict(video_name="pond", question=Q, question_id=f"v_pond_{n}") for n in (1, 2)]
    answers = [dict(answer=str(n), type=7, question_id=f"v_pond_{n}") for n in (2, 1)]
    *pair, other = save(tmp_path, val_q=asked, val_a=answers, other=answers[:1])
    expected = [Record(f"v_pond_{n}", "pond", Q, n, type="number") for n in "12"]
    assert [read_annotations(path) for path in pair] == [expected, expected]
    with pytest.raises(UserError, match=r"1 of 2 questions have no answer in .*other"):
        read_annotations(pair[0], answer_file=other)


def test_egoschema_is_its_answered_subset_unless_told_otherwise(tmp_path):
    asked = [{"q_uid": id_, "question": Q, "option 0": "x", "option 1": "y"} for id_ in "ab"]
    questions, _ = save(tmp_path, questions=asked, subset_answers={"b": 1})
    with pytest.warns(UserWarning, match="1 of 2 questions have no answer"):
        assert read_annotations(questions) == [Record("b", "b", Q, "y", ("x", "y"), 1)]
    assert [r.answer for r in read_annotations(questions, columns={"answer": ""})] == [None, None]


@pytest.mark.parametrize(
    ("header", "row", "record"),
    [
        ("video_id,video_name,question,answer", f"F7,pond,{Q},two", OPEN),
        ("video_id,videoID,question,answer", f"7,pond,{Q},two", OPEN),
        ("video,question,Ground truth", f"pond,{Q},two", OPEN),
        ("video,question,label", f"pond,{Q},two", OPEN),
        ("video,question,answer1,answer2,answer3", f"pond,{Q},one,two,two", OPEN),
        ("video,question,A,B,C,correct_option", f"pond,{Q},1,0,2,B", CHOICE),
        ("video,question,answer1,answer2,answer3,correct", f"pond,{Q},1,0,2,B", CHOICE),
        ("video,question,candidate_1,candidate_2,candidate_3,answer", f"pond,{Q},1,0,2,B", CHOICE),
        ("video,question,answer_choices,answer", f"pond,{Q},1|0|2,B", CHOICE),
    ],
)
def test_an_unknown_layout_is_refused_with_the_flags_that_read_it(read, header, row, record):
    columns = {}
    with pytest.raises(UserError):
        read(f"{header}\n{row}\n")
    for _ in range(3):
        try:
            records = read(f"{header}\n{row}\n", columns=columns)
        except UserError as error:
            (flag,) = shlex.split(re.search(r"--column (.*?) \(", str(error))[1])
            columns.update([flag.split("=")])
    assert records == [record]


def test_columns_that_only_resemble_a_field(read):
    content = f"video,video_path,question,answer,num_options,label\npond,a/pond.mp4,{Q},two,,bird\n"
    assert read(content) == [OPEN]
    unlabelled = read(f"video,question,label\npond,{Q},bird\n", columns={"answer": ""})
    assert unlabelled == [replace(OPEN, answer=None)]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Why? (A) up (B) down", ("up", "down")),
        ("Question: Why?\nOptions:\nA) up\n B.down\nAnswer with a letter.", ("up", "down")),
        ("Why? A. up, B. down", ("up", "down")),
        ("Did John A. Smith meet Mary B. Jones?", ()),
        ("Why?\nA. up", ()),
        ("Why?\nA. up\nB. down\nD. left", ()),
        ("Who won? A. Smith or B. Jones?", ()),
        ("Why?\nA. up\nB. down\nand out", ("up", "down and out")),
        ("Why?\nCaption A: up\nCaption B: down", ("up", "down")),
        ("Why? Option 1: up Option 2: down", ("up", "down")),
        ("Why? Sentence A. up Sentence B. down", ("up", "down")),
        ("Why? Option A: up Option B: down", ("up", "down")),
        (
            "Why?\nOptions:\n choice (1) up\n choice (2) down\n choice (3) out",
            ("up", "down", "out"),
        ),
        ("Why?\nOption 1: up\nOption 2: down\nReply Option 1 or Option 2.", ("up", "down")),
        ("Statement A: up\nStatement B: down\nWhy?", ("up", "down")),
        ("Why?\nCaption A: up", ()),
        ("Why?\nCaption A: up\nSentence B: down", ()),
        ("Why?\nOption 1: up\nOption 3: down", ()),
        ("Why?\nOption 1: up\nOption 2:", ()),
        ("Why?\nFrame 1: up\nFrame 2: down", ()),
        ("Why?\nPerson A: hello\nPerson B: goodbye", ()),
    ],
)
def test_options_inside_a_question(text, options):
    assert split_options(text) == ("Why?" if options else text, options)


def test_a_stray_quotation_mark_joins_no_rows(read):
    content = 'video,question,answer\na,"what is it,dog\nb,who,man\nc,how long is 5",cat\n'
    assert [r.answer for r in read(content.replace(",", "\t"))] == ["dog", "man", "cat"]
    with pytest.raises(UserError, match="line 2: a quotation mark joins the rows up to line 4"):
        read(content)
    assert len(read('video,question,answer\na,"Who, now\nis it, then",dog\n')) == 1


def test_types_that_differ_in_case_are_one(read):
    rows = [dict(video="v", question=Q, type=kind) for kind in ("What", "what", "what", "Who")]
    assert [record.type for record in read(rows)] == ["what", "what", "what", "Who"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            [dict(video="v", question=Q, options=list(range(201)))],
            "item 1: 201 options.*limit of 200",
        ),
        ([dict(video="v", question=Q, window="1-2; 3-4")], "only one window"),
        (FILES["videomme"][0][:-40], "not a readable Parquet file"),
    ],
    ids=["options", "windows", "parquet"],
)
def test_refusals(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "count", "windows"),
    [
        ("activitynet/test_q.json", 8000, 0),
        ("egoschema/subset.parquet", 500, 0),
        ("longvideobench/lvb_val.json", 1337, 0),
        ("mlvu/1_plotQA.json", 539, 0),
        ("mlvu/4_count.json", 206, 0),
        ("mvbench/action_count.json", 200, 0),
        ("mvbench/action_sequence.json", 200, 200),
        ("mvbench/character_order.json", 200, 0),
        ("mvbench/counterfactual_inference.json", 200, 0),
        ("tempcompass/multi-choice.json", 1580, 0),
        ("tvbench/action_sequence.json", 437, 437),
    ],
)
def test_real_files_load_whole(real_data, name, count, windows):
    records = read_annotations(real_data / "newer" / name)
    assert sum(bool(record.answer) for record in records) == len(records) == count
    assert sum(bool(record.window) for record in records) == windows
    assert all(bool(record.options) != name.startswith("activitynet") for record in records)
    assert not any(record.spans for record in records)


@pytest.mark.parametrize(
    "cells",
    [
        dict(question="Order them: (A) sits (B) eats", options=["AB", "BA"], answer="BA"),
        dict(question="Is this the order?\nA. sits\nB. eats", answer="yes"),
    ],
)
def test_a_list_that_is_not_the_options_stays_in_the_question(read, cells):
    (record,) = read([dict(video="v") | cells])
    assert (record.question, record.answer) == (cells["question"], cells["answer"])


def test_an_answer_may_keep_its_options_letter(read):
    row = dict(video="pond", question=Q, options=LETTERED, answer="B. 0", answer_index=1)
    assert read([row], answer_as="text") == [CHOICE]
    assert read([dict(video="pond", question=INLINE, answer="The answer is B.")]) == [CHOICE]


def test_letters_without_options_are_warned_of(read):
    with pytest.warns(UserWarning, match="is a letter, but no options were found"):
        read([dict(video="v", question="Which? a cat b dog", answer=letter) for letter in "AB"])


@pytest.mark.parametrize(
    "cells",
    [
        dict(q_uid=1),
        dict(dim=2, type="own"),
        dict(duration=12.5, sub_category="x", task_type="y", type="own"),
        dict(is_multiple_choice=False, adoption="x", answer2="y", answered_by="z"),
    ],
)
def test_a_table_that_shares_columns_with_a_benchmark_is_still_a_table(read, cells):
    row = dict(video="pond", video_id="pond", question=Q, answer="two") | cells
    assert read([row]) == [replace(OPEN, type=cells.get("type"))]
