"""Files as people save them give the same records as a clean file, or a clear refusal."""

import datetime
import io
import json

import openpyxl
import pytest

from mmvqa.errors import UserError
from mmvqa.io.records import Record

CLEAN = """\
id,video,question,answer,start,end
12,1451,What is in the café?,none,1.5,4
13,1451,Who is the spy?,007,0,12.25
14,1452,What does the sign say?,NA,,
15,1453,What is returned?,null,2,3
"""
RECORDS = [
    Record("12", "1451", "What is in the café?", "none", spans=((1.5, 4),)),
    Record("13", "1451", "Who is the spy?", "007", spans=((0, 12.25),)),
    Record("14", "1452", "What does the sign say?", "NA"),
    Record("15", "1453", "What is returned?", "null", spans=((2, 3),)),
]
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [line.split(",") for line in CLEAN.splitlines()]
OBJECTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]

SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,,,\n \n"),
    "title": '[draft] The "video, question" list\nMarch,,\n\n' + CLEAN,
    "header spelling": " ID , Video Name,QUESTION ,Correct_Answer,Start (s),endTime\n" + BODY,
    "ids as floats": CLEAN.replace(",145", ".0,145").replace(",W", ".0,W"),
    "thousands in ids": CLEAN.replace(",", "\t").replace("145", "1,45"),
    "spaces": CLEAN.replace(",", " , "),
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "short row": CLEAN.replace("NA,,", "NA"),
    "R's missing values": CLEAN.replace("NA,,", "NA,NA,NA"),
    "joined files": CLEAN.replace("14,", f"\ufeff{HEADER}\n14,", 1),
    "json": OBJECTS,
    "json in utf-16": json.dumps(OBJECTS, ensure_ascii=False, indent=1).encode("utf-16"),
    "json around a list": {"info": {"version": 1}, "tags": ["x"], "data": OBJECTS},
    "json by id": {row["id"]: {k: v for k, v in row.items() if k != "id"} for row in OBJECTS},
    "json lines": "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "pandas json": [
        row | {"id": float(row["id"]), "end": float(row["end"] or "nan")} for row in OBJECTS
    ],
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_gives_the_clean_records(read, content):
    assert read(content) == RECORDS


def workbook(edit=lambda sheet: None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        edit(sheet)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_workbook_with_notes_a_title_numbers_clock_times_and_merged_cells(read):
    rows = [
        ["Our questions"],
        [],
        ROWS[0],
        [12, 1451, "What is in the café?", "none", 1.5, datetime.time(0, 0, 4)],
        [13.0, None, "Who is the spy?", "007", 0, datetime.timedelta(seconds=12.25)],
        [],
        *ROWS[3:],
    ]
    content = workbook(lambda sheet: sheet.merge_cells("B4:B5"), Notes=[["hello"]], Data=rows)
    assert read(content) == RECORDS


def test_several_sheets_need_a_choice(read):
    content = workbook(train=ROWS[:3], val=ROWS[:1] + ROWS[3:])
    with pytest.raises(UserError, match=r'"train", "val".*--sheet NAME.*dict\(sheet='):
        read(content)
    with pytest.raises(UserError, match='no sheet "test"'):
        read(content, sheet="test")
    assert read(content, sheet="val") == RECORDS[2:]


def test_columns_can_be_named(read):
    content = "video,Clip,Frage,answer\nignored,a.mp4,Wer?,ich\n"
    with pytest.raises(UserError, match=r'no "question" column.*"Frage".*--column question=NAME'):
        read(content)
    records = read(content, columns={"video": "clip", "question": "Frage"})
    assert records == [Record("a.mp4_0", "a.mp4", "Wer?", "ich")]


def test_made_up_ids_number_each_videos_questions(read):
    records = read("video,question\na,Who?\nb,Who?\na,Why?\n")
    assert [(r.id, r.answer) for r in records] == [("a_0", None), ("b_0", None), ("a_1", None)]


def test_ids_that_are_not_all_whole_numbers_stay_as_written(read):
    records = read("id,video,question\n1.0,007,Who?\n1.10,010,Why?\n")
    assert [(r.id, r.video) for r in records] == [("1.0", "007"), ("1.10", "010")]


def test_tsv_may_quote_or_not(read):
    assert read('video\tquestion\na\t"Who says ""no""?"\n')[0].question == 'Who says "no"?'
    assert read('video\tquestion\na\t"No", says who?\n')[0].question == '"No", says who?'


def far_cell(sheet):
    sheet["XFD1000000"] = "x"


def nested(depth):
    return '[{"video": "a", "question": "b", "x": ' + "[" * (depth - 2) + "]" * (depth - 2) + "}]"


REFUSED = {
    "empty": (" \n", "is empty"),
    "header only": (HEADER, "holds no questions"),
    "no question": ("Title\n\nvideo,question\na,b\nc,\n", 'line 5: "question" is empty'),
    "line after a long cell": ('video,question\na,"b\nb"\n,c\n', 'line 4: "video" is empty'),
    "one answer missing": (CLEAN.replace("007", ""), "line 3: the answer is empty"),
    "unquoted comma": (CLEAN.replace("Who is", "Who, then, is"), "line 3: the row has 8 cells"),
    "unclosed quote": (CLEAN.replace("Who", '"Who'), "line 3: a quoted cell does not end"),
    "repeated id": (CLEAN.replace("15,", "12,"), '"12" in lines 2, 5'),
    "rounded id": (CLEAN.replace("1452", "4.01E+09"), "line 4.*a spreadsheet has rounded it"),
    "twin columns": ("video,question,Question\na,b,c\n", "line 2: two columns"),
    "mixed encodings": (CLEAN.encode() + b"16,1,caf\xe9?,a,,\n", "line 6.*Save the file as UTF-8"),
    "binary": (b"RIFF\0\1\2\3AVI ", "is not text"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as plain xlsx"),
    "cut workbook": (workbook(Data=ROWS)[:900], "not a readable xlsx"),
    "workbook row": (workbook(Data=[[], ROWS[0], [], [1, 2]]), 'row 4: "question" is empty'),
    "broken json": ('[\n{"video": "a",}\n]', "line 2: invalid JSON"),
    "broken json line": ('{"video": 1, "question": "b"}\n\n{"video"\n', "line 3: invalid JSON"),
    "commented json": ("// v2\n" + json.dumps(OBJECTS), "line 2: JSON starts here"),
    "repeated key": ('[{"video": "a", "question": "b", "video": "c"}]', '"video" appears twice'),
    "not an object": ([OBJECTS[0], 3], "item 2: this is not an object"),
    "list for text": ([{"video": ["a"], "question": "b"}], "item 1.*Give a single value"),
    "two splits": ({"train": OBJECTS, "val": OBJECTS}, "2 lists of rows"),
    "long line": (CLEAN + "x" * 100_001, "line 6.*limit of 100,000"),
    "long row": ('video,question\na,"' + "xxxx\n" * 21_000 + '"', "line 2.*limit of 100,000"),
    "long value": ([{"video": "a", "question": "x" * 100_001}], "item 1.*limit of 100,000"),
    "deep": (nested(17), "item 1.*limit of 16 levels"),
    "deep line": (f"{{}}\n{nested(17)}", "line 2.*limit of 16 levels"),
    "very deep": (nested(200_000), "limit of 16 levels"),
    "vast sheet": (workbook(far_cell, Data=ROWS), "XFD1000000, past the limit"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(UserError, match=rf"(?s)qa\.txt.*{message}"):
        read(content)


def test_input_at_the_limits_is_read(read):
    assert read(nested(16))[0].question == "b"
    assert len(read("video,question\na," + "x" * 99_998)[0].question) == 99_998


@pytest.mark.parametrize(
    "settings", [{"sheets": "a"}, {"answer_as": "index"}, {"columns": {"clip": "video"}}]
)
def test_a_mistyped_setting_lists_the_choices(read, settings):
    with pytest.raises(UserError, match="must be one of"):
        read(CLEAN, **settings)
