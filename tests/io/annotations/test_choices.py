import pytest

from mmvqa.errors import UserError


def table(*answers, columns="option1,option2,option3", options="cat,none,dog"):
    rows = (f"v,Who?,{options},{answer}\n" for answer in answers)
    return f"video,question,{columns},answer\n" + "".join(rows)


def chosen(records):
    return [(record.answer, record.answer_index) for record in records]


@pytest.mark.parametrize(
    "answers", [("cat", "dog"), (" CAT", "Dog "), ("A", "(c)"), (0, 2), (1, 3), ("0.0", "2.0")]
)
def test_an_answer_names_its_option_in_any_one_way(read, answers):
    assert chosen(read(table(*answers))) == [("cat", 0), ("dog", 2)]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ("a0,a1,a2", "cat,none,dog"),
        ("A,B,C", "cat,none,dog"),
        ("Choice 3,Choice 1,Choice 2", "dog,cat,none"),
        ("option_a,option_b,option_c,option_d", "cat,none,dog,"),
        ("options", "cat | none | dog"),
        ("options", "Option 1: cat | Option 2: none | Option 3: dog"),
        ("choices", "\"['cat', 'none', 'dog']\""),
        ("options", '"[""cat"", ""none"", ""dog""]"'),
    ],
)
def test_option_layouts(read, columns, options):
    (record,) = read(table("dog", columns=columns, options=options))
    assert record.options == ("cat", "none", "dog")


def test_json_may_mix_lists_objects_and_open_questions(read):
    rows = [{"options": [1, 2.5, True]}, {"options": {"B": "x", "A": 2.5}}, {}]
    records = read([{"video": "v", "question": "Q", "answer": 2.5} | row for row in rows])
    assert [r.options for r in records] == [("1", "2.5", "true"), ("2.5", "x"), None]
    assert [r.answer_index for r in records] == [1, 0, None]


def test_a_number_among_numeric_options_needs_the_setting(read):
    content = table(2, columns="a0,a1,a2", options="2,3,4")
    message = r'line 2.*text \("2"\).*from 0 \("4"\).*--answer-as text\|from0.*ann_options'
    with pytest.raises(UserError, match=message):
        read(content)
    assert chosen(read(content, answer_as="text")) == [("2", 0)]
    assert chosen(read(content, answer_as="from1")) == [("3", 1)]
    assert chosen(read(content, answer_as="from0")) == [("4", 2)]


def test_numbers_that_fit_both_ways_of_counting_need_the_setting(read):
    with pytest.raises(UserError, match=r"--answer-as from0\|from1"):
        read(table(1, 2))
    assert chosen(read(table(1, columns="a0,a1,a2"))) == [("none", 1)]


def test_another_row_settles_a_numeric_answer(read):
    assert chosen(read(table(2, 9, options="2,3,9"))) == [("2", 0), ("9", 2)]


def test_one_slip_among_numeric_options_does_not_change_how_the_rest_are_read(read):
    with pytest.raises(UserError, match=r"line 4.*most answers are.*--answer-as from1"):
        read(table(2, 3, 1, options="2,3,4"))


def test_a_text_that_two_options_share_makes_both_right(read):
    (by_text,) = read(table("cat", options="cat,dog,cat"))
    (by_letter,) = read(table("C", options="cat,dog,cat"))
    assert (by_text.answer_index, by_text.right_indices) == (0, (0, 2))
    assert (by_letter.answer_index, by_letter.right_indices) == (2, None)


def test_answers_to_options_with_worded_labels(read):
    question = "Which?\nCaption\xa01: a cat\nCaption\xa02: a dog"
    answers = ("Caption 2", "a cat", "Caption 1: a cat", "nobody", "7")
    records = read([dict(video="v", question=question, answer=answer) for answer in answers])
    assert chosen(records[:3]) == [("a dog", 1), ("a cat", 0), ("a cat", 0)]
    assert [(r.question, r.options) for r in records[3:]] == [(question, None)] * 2


def test_answer_index_column(read):
    row = {"video": "v", "question": "Q", "options": ["1", "0"], "answer_index": 1}
    assert chosen(read([row, row | {"answer": "0"}])) == [("0", 1), ("0", 1)]
    with pytest.raises(UserError, match="item 1: answer_index"):
        read([row | {"answer": "1"}])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table("cta", "dog", "cat"), 'line 2: the answer "cta" is not an option\'s text'),
        (table(1, 3, 3, 4), 'line 5: the answer "4" is not an option\'s number, counted from 1'),
        (table("cat", options="cat,,dog"), "line 2: an empty option"),
        (table("cat", columns="options", options="cat; dog"), 'line 2: "cat; dog" is the only'),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)
