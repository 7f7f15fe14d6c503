"""Rows that cannot be read are listed at once, or left out and counted."""

import json

import pytest

from mmvqa.cli import main
from mmvqa.errors import UserError


def row(n, **changes):
    asked = dict(id=n, video=f"v{n}", question=f"Who is {n}?", options=["hen", "duck"])
    return asked | dict(answer="duck") | changes


ROWS = [
    row(0),
    dict(id=1, video="b", activity="jumps", solution=[dict(count=1)]),
    row(2, question=" "),
    row(3, video=None),
    row(4),
    row(5, answer=""),
    row(6, answer="goose"),
    row(7, window="9-2"),
    row(8, options="duck"),
    row(9),
]


def test_all_are_listed_at_once(read):
    with pytest.raises(UserError, match=r"7 of 10 rows cannot be read.*--skip-bad-rows") as error:
        read(ROWS)
    starts = [
        'items 2-3: "question" is empty',
        'item 4: "video" is empty',
        "item 6: the answer is empty",
        'item 7: the answer "goose" is not',
        "item 8: a span ends at 2 s",
        'item 9: "duck" is the only option',
    ]
    lines = str(error.value).split("\n")[1:]
    assert [line.strip()[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


def test_a_flag_leaves_them_out_and_counts_them(read, tmp_path, capsys):
    with pytest.warns(UserWarning, match="7 of 10 rows .* left out .*: items 2-4, 6-9"):
        assert [record.id for record in read(ROWS, skip_bad_rows=True)] == ["0", "4", "9"]
    assert main(["check", str(tmp_path / "qa.txt"), "--skip-bad-rows"]) == 0
    assert "7 left out" in capsys.readouterr().out


def test_a_log_that_counts_rows_still_finds_them(tmp_path, capsys):
    (ann := tmp_path / "q.json").write_text(json.dumps(ROWS))
    replies = [dict(doc_id=n, filtered_resps="AB"[n in (0, 4, 9)]) for n in range(10)]
    (log := tmp_path / "log.json").write_text(json.dumps(replies))
    assert main(["score", str(log), "--ann", str(ann), "--skip-bad-rows", "--json"]) == 0
    out, err = capsys.readouterr()
    assert [json.loads(out)[name] for name in ("accuracy", "total", "unknown")] == [100, 3, 7]
    assert "7 of 10 rows" in err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("video,question\na,\nb,\n", "2 of 2 rows cannot be read"),
        # Leaving out the answer 3 would have the others counted from 0.
        ("video,question,a0,a1,a2,answer\na,q,x,y,z,1\nb,q,x,y,z,2\nc,q,x,y,z,3\n", "from1"),
        ('video,question,start,end\na,q,1,2\nb,q,"1,500",2000\n', "--decimal"),
    ],
)
def test_the_flag_hides_no_fault_of_the_whole_file(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content, skip_bad_rows=True)
