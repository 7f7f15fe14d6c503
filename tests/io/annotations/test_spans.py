import json

import pytest

from mmvqa.errors import UserError


def rows(*spans):
    return [{"video": "v", "question": "Q", "spans": cell} for cell in spans]


@pytest.mark.parametrize(
    ("cell", "spans"),
    [
        ([1, 2.5], ((1, 2.5),)),
        ([[1, 2], [5, 6]], ((1, 2), (5, 6))),
        ([{"start": 1, "end": 2}], ((1, 2),)),
        ("[[1, 2.5], [5, 6]]", ((1, 2.5), (5, 6))),
        ("-0.5-2; 5 \u2013 6 s", ((-0.5, 2), (5, 6))),
        ("1,5-2,25", ((1.5, 2.25),)),
        ("1:15.5-1:00:00,250", ((75.5, 3600.25),)),
        ("1.234-1,234.5", ((1.234, 1234.5),)),
        ("1.234-1\xa0234,5", ((1234, 1234.5),)),
        ("1,234-2,5", ((1.234, 2.5),)),
        ([], None),
    ],
)
def test_spellings(read, cell, spans):
    assert read(rows(cell))[0].spans == spans


def test_a_comma_before_three_digits_needs_the_setting(read):
    with pytest.raises(UserError, match=r'item 1.*"1,250".*--decimal point\|comma'):
        read(rows("0-1,250"))
    assert read(rows("0-1,250"), decimal="comma")[0].spans == ((0, 1.25),)
    assert read(rows("0-1,250"), decimal="point")[0].spans == ((0, 1250),)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("5-2", "before its start"),
        ([1, 2, 3], "cannot read the spans"),
        ("[1, 2] or so", "cannot read the spans"),
        ([1, None], "lacks its start or its end"),
        ("1-inf", '"inf" is not a time'),
        ("1-1e999", "is not a time"),
    ],
)
def test_refusals(read, cell, message):
    with pytest.raises(UserError, match=f"item 2: .*{message}"):
        read(rows([0, 1], cell))


def test_a_start_needs_an_end(read):
    with pytest.raises(UserError, match='no "end" column'):
        read("video,question,start\nv,Q,1\n")


def test_spans_file(read, tmp_path):
    questions = "video,qid,question,a0,a1\n77,1,Q,x,y\n77,2,Q,x,y\n"
    path = tmp_path / "gsub.json"
    path.write_text(json.dumps({"77": {"duration": 9, "location": {"2": [[-1, 3], [8, 10]]}}}))
    found = [(r.spans, r.duration) for r in read(questions, spans=path)]
    assert found == [(None, None), (((-1, 3), (8, 10)), 9)]
    with pytest.raises(UserError, match="spans for none of the questions"):
        read(questions.replace("77", "78"), spans=path)
    path.write_text(json.dumps({"77_2": [0, 1]}))
    with pytest.raises(UserError, match="cannot read the true spans"):
        read(questions, spans=path)
