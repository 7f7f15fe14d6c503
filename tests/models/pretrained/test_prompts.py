import pytest

from mmvqa.models.pretrained.prompts import as_template, fill, letter_template


@pytest.mark.parametrize(
    ("template", "options", "prompt"),
    [
        ("{question} Be brief.", (), "Who? Be brief."),
        ("{question} Be brief.", ("me", "you"), "Who?\nA. me\nB. you\nBe brief."),
        ("Look. {question}", ("me", "you"), "Look. Who?\nA. me\nB. you"),
        ("{options}\nSo: {question}", ("me", "you"), "A. me\nB. you\nSo: Who?"),
        ("{question}\n{options}\nAnswer:", (), "Who?\nAnswer:"),
        ('{question} As {"answer": 1}.', (), 'Who? As {"answer": 1}.'),
        (as_template("Be brief."), (), "Who? Be brief."),
        (as_template(""), (), "Who?"),
    ],
)
def test_a_template_is_filled(template, options, prompt):
    assert fill(template, "Who?", options) == prompt


def test_a_users_text_is_never_taken_for_a_field():
    assert fill("{question} {options}", "{options}?", ["{question}"]) == "{options}? A. {question}"


def test_more_options_than_letters_are_named_by_their_texts():
    options = list(map(str, range(27)))
    lines = fill(letter_template(options), "Who?", options).split("\n")
    assert lines == ["Who?", *options, "Answer with one option's text."]
