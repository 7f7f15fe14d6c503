import json
import re
from collections import Counter

import pytest

from mmvqa.io.annotations import read_annotations
from mmvqa.io.records import Record

WHO = "who sings?"
LAYOUTS = {
    "MSRVTT-QA": (
        [{"answer": "man", "category_id": 5, "id": 9, "question": WHO, "video_id": 7013}],
        Record("9", "7013", WHO, "man", type="who"),
    ),
    "HQGA": (
        f"video,question,answer,qid,type\n7013,{WHO},man,9,14\n",
        Record("9", "7013", WHO, "man", type="who"),
    ),
    "IGV": (
        f"\tanswer\tid\tquestion\tvideo_id\n0\tman\t9\t{WHO}\t25\n",
        Record("9", "25", WHO, "man", type="who"),
    ),
    "ClipBERT": (
        {"answer": "man", "question": WHO, "video_id": "video7013", "answer_type": "who"},
        Record("7013_0", "7013", WHO, "man", type="who"),
    ),
    "MMAction2": (
        [{"question_id": 9, "video": "video7013.mp4", "question": WHO, "answer": ["man"]}],
        Record("9", "7013", WHO, "man", type="who"),
    ),
    "MMAction2, several annotators": (
        [{"question_id": 9, "video": "a.mp4", "question": WHO, "answer": ["boy", "man", "Man"]}],
        Record("9", "a.mp4", WHO, "man"),
    ),
    "NExT-QA": (
        "video,frame_count,question,answer,qid,type,a0,a1,a2\n44,9,why,1,6,CW,x,none,z\n",
        Record("44_6", "44", "why", "none", ("x", "none", "z"), 1, "CW"),
    ),
    "NExT-GQA": (
        "video_id,frame_count,question,answer,qid,type,a0,a1,a2\n44,9,why,none,6,CW,x,none,z\n",
        Record("44_6", "44", "why", "none", ("x", "none", "z"), 1, "CW"),
    ),
    "TGIF-QA transition": (
        "gif_name\tquestion\ta1\ta2\tanswer\tvid_id\tkey\r\ngif\tQ\tx\ty\t1\tTRANS4\t26\r\n",
        Record("TRANS4", "gif", "Q", "y", ("x", "y"), 1, "transition"),
    ),
    "TGIF-QA count": (
        "gif_name\tquestion\tanswer\tvid_id\tkey\r\ngif\tQ\t0\tCOUNT4\t26\r\n",
        Record("COUNT4", "gif", "Q", "0", type="count"),
    ),
    "TGIF-QA frame": (
        "gif_name\tquestion\tanswer\ttype\tvid_id\tdescription\ngif\tQ\tred\t2\tFRAMEQA4\tred\n",
        Record("FRAMEQA4", "gif", "Q", "red", type="color"),
    ),
    "a table that only resembles them": (
        f"id,video,question,answer,type\n9,video1.mp4,{WHO},man,14\n",
        Record("9", "video1.mp4", WHO, "man", type="14"),
    ),
}


@pytest.mark.parametrize(("content", "record"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(read, content, record):
    assert read(content) == [record]


ROWS = {
    "msvd/train_qa.json": 30933,
    "msvd/val_qa.json": 6415,
    "msvd/test_qa.json": 13157,
    "msvd_mini/train_qa.json": 607,
    "msvd_mini/val_qa.json": 110,
    "msvd_mini/test_qa.json": 218,
    "msrvtt_mini/train_qa.json": 29313,
    "msrvtt_mini/val_qa.json": 5556,
    "msrvtt/clipbert_val.jsonl": 12278,
    "msrvtt/hqga_val.csv": 12278,
    "nextqa/val.csv": 4996,
    "nextqa/test.csv": 8564,
    "nextgqa/val.csv": 3358,
    "nextgqa/test.csv": 5553,
    "tgif/Train_action_question.csv": 20471,
    "tgif/Train_count_question.csv": 26839,
    "tgif/Test_action_question.csv": 2274,
    "tgif/Test_count_question.csv": 3554,
    "tgif/Test_frameqa_question.csv": 13691,
    "tgif/Test_transition_question.csv": 6232,
    "repackaged/hme_msvd_val_qa_encode.json": 6415,
    "repackaged/igv_msvd_val.csv": 6415,
    "repackaged/hqga_msvd_test.csv": 13157,
    "repackaged/hqga_tgif_action_test.csv": 2274,
    "repackaged/vgt_nextqa_val.csv": 4996,
}


@pytest.mark.parametrize(("name", "count"), ROWS.items())
def test_real_files_load_whole(real_data, name, count):
    records = read_annotations(real_data / name)
    assert len(records) == count
    assert all(record.answer and record.type for record in records)


def letters(value):
    """HQGA drops case and punctuation."""
    return re.sub("[^a-z0-9]", "", str(value).lower())


@pytest.mark.parametrize(
    ("original", "repackaged", "differences"),
    [
        ("msvd/val_qa.json", "repackaged/hme_msvd_val_qa_encode.json", {}),
        ("msvd/val_qa.json", "repackaged/igv_msvd_val.csv", {}),
        ("msvd/test_qa.json", "repackaged/hqga_msvd_test.csv", {}),
        # ClipBERT has no ids.
        ("msrvtt/hqga_val.csv", "msrvtt/clipbert_val.jsonl", {"id": 12278}),
        # HQGA names a GIF by its key.
        ("tgif/Test_action_question.csv", "repackaged/hqga_tgif_action_test.csv", {"video": 2274}),
        # The right option of 7987845241_6 was reworded.
        ("nextqa/val.csv", "repackaged/vgt_nextqa_val.csv", {"answer": 1, "options": 1}),
    ],
)
def test_real_repackagings_agree(real_data, original, repackaged, differences):
    first, second = (read_annotations(real_data / name) for name in (original, repackaged))
    found = Counter(
        field
        for a, b in zip(first, second, strict=True)
        for field in ("id", "video", "question", "answer", "options", "answer_index", "type")
        if (x := getattr(a, field)) != (y := getattr(b, field)) and letters(x) != letters(y)
    )
    assert found == differences


@pytest.mark.parametrize("split", ["val", "test"])
def test_real_nextgqa_is_nextqa_with_spans(real_data, split):
    spans = real_data / f"nextgqa/gsub_{split}.json"
    videos = json.loads(spans.read_text())
    nextqa = {r.id: r for r in read_annotations(real_data / f"nextqa/{split}.csv")}
    for record in read_annotations(real_data / f"nextgqa/{split}.csv", spans=spans):
        video, qid = record.id.split("_")
        assert list(map(list, record.spans)) == videos[video]["location"][qid]
        assert nextqa[record.id].answer_index in (record.right_indices or [record.answer_index])
