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
        *(
            "Caption B",
            "sentence b.",
            "Option 2",
            "Option 2: a tile.",
            "Choice (B)",
            "**Option 2**",
        ),
        *(r"$\boxed{\text{B}}$", "<|begin_of_box|>B<|end_of_box|>", '```json\n{"answer":"B"}\n```'),
        "A jug is there too. <answer>a tile</answer>",
        "<conclusion>It is flat.</conclusion><answer>B</answer>",
        "The answer is B. <answer>the flat thing</answer>",
        "What she lifts is B. a tile. It is not round.",
        "She lifts a tile. There is no sign of a jug.",
        "She lifts a tile, not a jug.",
        "She lifts a tile because nothing else is there, and it isn't heavy.",
        "She lifts a tile. The tile is not broken.",
        "It is not a jug. It is a tile.",
        "It is not a jug, but a tile.",
        "Caption B matches the video better. Caption A speaks of something else.",
        "Sentence B better captures the video than Sentence A.",
        "Option 2 is a more suitable match, whereas Option 1 is about pottery.",
        "Based on the video, the caption that fits is:\n\nCaption B: a tile\n\nCaption A is off.",
        "Caption B: a tile.\n\nCaption A describes a jug.",
        "Caption A is incorrect. Caption B is correct.",
        "Caption A does not match the video. Caption B does.",
        "The correct answer is Option 2.",
        "The answer is **B**. Option A is wrong, and option C is not shown.",
        "### Answer\nB",
        "Caption B, because it is flat. Caption A would be round.",
        "Caption B matches the video. Caption A speaks of a jug, which is not shown.",
        "I'd go with Caption B over Caption A.",
        "The second caption matches better.",
        "It's B, not A.",
        "Option\u202fB",
        "B. It is flat. Option A is more likely in a kitchen.",
        "Option 1: a jug\nOption 2: a tile\nOption 2 fits.",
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
        *("Option 7", "Caption A or Caption B", "Option 2: a jug", r"\boxed{A} or \boxed{B}"),
        "Caption A: a jug\nCaption B: a tile",
        "Both Caption A and Caption B match.",
        "Neither Sentence A nor Sentence B is correct.",
        "Caption A does not match the video.",
        "The wrong one is Caption A.",
        "Caption A speaks of a jug. This is not shown.",
        "Caption A speaks of a jug, but there is none.",
        "It may be a tile. I cannot tell.",
        "Is it a tile? No.",
        *("Caption A is less accurate.", "Option 1 is unlikely.", "Caption A: not shown."),
        "Neither caption matches. Caption A is about a jug.",
        "Sorry, I can't see the video. Caption A is about a jug.",
        "It is a tile. Wait, it is not a tile.",
        "It is not B. a tile.",
        "It is a jug. It is a tile. It is not big.",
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
        ("Looking at the video, no, it does not.", ("yes", "no"), 1),
        ("It does not move. It is not pushed.", ("It moves", "It does not move"), 1),
        ("I would answer 3 times.", ("2 times", "3 times", "4 times"), 1),
        ("Option 2", ("2", "3", "4"), 0),
        ("He writes sentence 1.", ("draws", "writes sentence 1"), 1),
        ("**$5**", ("5%", "$5"), 1),
    ],
)
def test_options_that_resemble_letters_or_each_other(reply, options, place):
    assert named_option(reply, options) == place


@pytest.mark.parametrize(
    ("reply", "place"),
    [("2", 1), ("(2)", 1), ("Answer: 2.", 1), ("2. a tile", 1), ("2. a jug", None), ("9", None)],
)
def test_a_number_names_an_option_that_was_shown_with_it(reply, place):
    assert named_option(reply, OPTIONS, numbered=True) == place
