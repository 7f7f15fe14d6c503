import pytest

from mmvqa.io.replies.choices import named_option

OPTIONS = ("a jug", "a tile", "a red tile", "no")


@pytest.mark.parametrize(
    "reply",
    [
        *("B", "b", "B.", "(B)", "(b)", "B)", "[B]", '"B"', " B\n", "**B.**", "B:"),
        *("a tile", "A tile.", "B. a tile", "(B) a tile", "B a tile", "B - a tile", "B.a tile"),
        "B. the flat thing",
        "B\n\nA man lifts it.",
        "**B. a tile**\n\nIt is not a jug.",
        "The answer is (B)",
        "The answer is B.",
        "The answer is b.",
        "The answer is B because A is wrong.",
        "The best answer is option B, a tile.",
        "The answer is a tile.",
        "Answer: B",
        '{"answer": "B"}',
        "Best option:(B) a tile",
        "Option B",
        "I think it is (B).",
        "B is correct.",
        "I would choose B",
        "A. a jug\nB. a tile\nThe answer is B",
        "<think>The answer is A. No.</think><answer>B</answer>",
        r"\boxed{B}",
        *("B</s>", "B<|im_end|>", "ASSISTANT: B", "I think B", "Best option: (B", "答案\uff1aB"),
        "B\nExplanation: Option A: a jug is absent",
        "B, A man lifts it",
        "A potter lifts a tile.",
    ],
)
def test_replies_that_name_one_option(reply):
    assert named_option(reply, OPTIONS) == 1


@pytest.mark.parametrize(
    "reply",
    [
        *("Cannot tell", "A man is cooking", "I don't know", "D.C. traffic", "E", "E.", "2", "."),
        *("A or B", "A, B", "A/B", "(A) and (C)", "B. or C.", "A and B are both right"),
        "The answer is A or B.",
        "The answer is A. Or maybe the answer is B.",
        "A. a jug\nB. a tile",
        "B. a jug",
        "It lifts a jug and a tile.",
        "It is not a tile.",
        "It isn't (B).",
        "Failed to obtain answer via API.",
        *("Neither A nor B is correct", "Either A or B is correct.", "A. B. C. D.", "A: B"),
        "I don't think the answer is B.",
        "The answer is A and C both",
        "<think>Is it (A)? Let me look again at the",
        "There is no way to tell.",
    ],
)
def test_replies_that_name_none_or_two(reply):
    assert named_option(reply, OPTIONS) is None


@pytest.mark.parametrize(
    ("reply", "options", "place"),
    [
        ("She lifts a red tile.", OPTIONS, 2),
        ("No.", OPTIONS, 3),
        ("No, it does not.", ("yes", "no"), 1),
        ("C is cooking", ("C is washing", "C is cooking", "C is sitting"), 1),
        ("The answer is C is cooking.", ("C is washing", "C is cooking", "C is sitting"), 1),
        ("There are 3 of them.", ("2", "3", "13"), 1),
        ("C. up", ("up", "down", "up"), 2),
        ("", ("", "up"), None),
    ],
)
def test_options_that_resemble_letters_or_each_other(reply, options, place):
    assert named_option(reply, options) == place
