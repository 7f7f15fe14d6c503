import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmvqa.io.records import Record, clean_answer
from mmvqa.io.replies.parser import failure, read_reply
from mmvqa.io.replies.reasoning import closing_mark, is_mark, without_reasoning

OPEN = Record("q", "v", "What colour is the gate?")
YES_NO = Record("q", "v", "Does the gate open?")
CHOICE = Record("q", "v", "What colour is the gate?", options=("blue", "red", "green"))

MARKS = [
    *((f"<{name}>", f"</{name}>") for name in ("think", "thinking", "reasoning", "Thought")),
    *((f"<{name}>", f"</{name}>") for name in ("seed:think", "longcat_think", "scratchpad")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|think|>", "<|/think|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<think_start>", "<think_end>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]
REASONING = "My guess: the answer is A, blue. Yes, <answer>blue</answer>. Let me look again."


@pytest.mark.parametrize(("opening", "closing"), MARKS)
def test_the_answer_is_what_follows_the_reasoning(opening, closing):
    for start in (opening, ""):
        for record, said in ((OPEN, "red"), (CHOICE, "red"), (YES_NO, "no")):
            found = read_reply(record, f"{start}{REASONING}{closing}\n{said}")
            assert (found.prediction, found.error) == (said, None)
    assert closing_mark(f"{opening}{REASONING}{closing}") is None
    assert is_mark(opening) and is_mark(closing)


@pytest.mark.parametrize(("opening", "closing"), MARKS)
def test_reasoning_that_never_ends_is_a_failure(opening, closing):
    found = read_reply(CHOICE, opening + REASONING)
    assert not found.has_answer and "ran out of tokens" in found.error
    assert closing_mark(f"<think></think>user: Why?\nassistant: {opening}\n") == closing


@pytest.mark.parametrize(
    "reply",
    [
        "analysisIt may be blue.assistantfinalred",
        "<|channel|>analysis<|message|>Blue?assistant<|channel|>final<|message|>red",
        "red<reasoning>Not blue.</reasoning>",
        "red<think>Not blue.</think></s>",
        "Well. <think>Blue?</think>red",
        "<think>Blue? <reflection>No.</reflection> Green?</think>red",
        "[reasoning]Blue?[/reasoning]red",
    ],
)
def test_other_arrangements_of_reasoning(reply):
    assert without_reasoning(reply) == "red"


@pytest.mark.parametrize("text", ["<|im_end|>", "</s>", "<no_think>", "[Reasoning]", "think", ""])
def test_what_is_no_mark(text):
    assert not is_mark(text) and closing_mark(text) is None and without_reasoning(text) == text


@pytest.mark.parametrize("record", [OPEN, CHOICE])
@pytest.mark.parametrize(
    "reply",
    [
        *("<answer>red</answer>", "<answer>\nRed.", "It is not blue. <ANSWER> red </ANSWER>"),
        *("<|begin_of_box|>red<|end_of_box|>", "[ANSWER]red[/ANSWER]", "<answer>Answer: red"),
        *(r"\boxed{red}", r"So it is $\boxed{\text{red}}$.", r"<answer>\boxed{red}</answer>"),
        *("Answer: red", "**Final Answer:** Red", "The answer is red.", "### Answer\n\nred"),
        *("It is dark.\nSo the answer is:\n\nred", "答案\uff1ared", "Assistant: Red."),
        *("**Red**", "*red*", "`red`", "```text\nred\n```", "# Red"),
        *("red</s>", "red<|im_end|>", "Red.<end_of_utterance>", "red<\uff5cend▁of▁sentence\uff5c>"),
        *('{"answer": "red"}', '```json\n{"why": "dark",\n "answer": "red"}\n```'),
        "<|begin_of_solution|>It is \\boxed{red}.<|end_of_solution|>",
        "<answer>red</answer><reasoning>Blue is the sky.</reasoning> I hope this helps.",
    ],
)
def test_wrappers_come_off_for_every_kind_of_question(record, reply):
    found = read_reply(record, reply)
    assert (found.prediction, found.reply, found.error) == ("red", reply, None)


@pytest.mark.parametrize(
    "reply",
    [
        *("Dog.", " A man", "t - shirt", "$5", "$5 or $6", "#1", "2 * 3", "50%", "3.5", "-2", "."),
        *("No one", "No, thanks", "answer", "Answer the phone.", "He writes an answer: yes"),
        *("thinking", "Analysis", "box", "<3", "Red.\nIt is dark."),
    ],
)
def test_a_plain_reply_is_only_cleaned(reply):
    assert read_reply(OPEN, reply).prediction == clean_answer(reply)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        *((reply, "yes") for reply in ("Yes.", "YES!", "**Yes**, it does.", "Yes it does")),
        *((reply, "no") for reply in ("No, it is not", "No. It is shut.", "No - it is shut")),
        ("Does the gate open? Yes, it does.", "yes"),
        ("no the gate stays shut", "no"),
        ("Yes, and no one stops it.", "yes"),
        ("No\n\nIt is shut.", "no"),
        ("Based on the video, yes, it opens.", "yes"),
        ("It stays shut, so the answer is no.", "no"),
        ("It stays shut. Therefore, no.", "no"),
        ("Yes, it seems so at first.\n\nFinal answer: No", "no"),
        ("Yes. The answer is plain from the last frame.", "yes"),
        ("<answer>No, it is shut.</answer>", "no"),
        ("The gate opens. A cart comes through.", "yes"),
        ("In the video, the gate doesn't open.", "no"),
    ],
)
def test_yes_and_no(reply, said):
    assert read_reply(YES_NO, reply).prediction == said


@pytest.mark.parametrize(
    "reply",
    [
        *("Yes and no.", "Yes/No", "Yes, or no", "No one opens it.", "No idea.", "No. 5 opens."),
        *("Not sure.", "Yesterday.", "There is no way to tell.", "The gate is red."),
        *("I cannot tell, so yes or no.", "At first, yes. Later, no.", "The gate opens?"),
        *("The gate opens a little, maybe.", "The door does not open.", "No, I cannot tell."),
    ],
)
def test_a_reply_that_says_neither_or_both_stays_as_it_is(reply):
    assert read_reply(YES_NO, reply).prediction == clean_answer(reply)


def test_a_yes_no_question_may_start_like_another_kind():
    record = Record("q", "v", "What does the sky do? Is it getting darker?")
    assert read_reply(record, "Yes, slowly.").prediction == "yes"


@pytest.mark.parametrize(
    ("reply", "ending", "prediction", "error"),
    [
        ("red", "length", None, "ran out of tokens"),
        ("red", "MAX_TOKENS", None, "ran out of tokens"),
        ("Red and", "truncated", "red and", "ran out of tokens"),
        ("red", "content_filter", None, "filter"),
        (" \n", "stop", "", "empty"),
        ("<think>Red?</think><answer></answer></s>", "stop", "", "empty"),
    ],
)
def test_failures(reply, ending, prediction, error):
    found = read_reply(OPEN, reply, ending)
    assert (found.prediction, found.reply) == (prediction, reply)
    assert error in found.error and found.error == failure(reply, ending)


def test_letters_among_options_that_are_letters():
    record = Record("q", "v", "Which letter?", options=("b", "a"))
    found = [read_reply(record, "<answer>A</answer>", lettered=asked) for asked in (True, False)]
    assert [prediction.prediction_index for prediction in found] == [0, 1]


PIECES = [
    *(" ", "\n", ".", ", ", ".,", "*", "`", "$", "#", "{", "}", "<", "<|", "(", "\\(", "'", "a"),
    *("<think>", "</think>", "<answer>", "</answer>", "\\boxed{", "\\text{", '{"answer": "'),
    *("A. ", "(B) ", "B or ", "Option 1: ", "Caption B is ", "answer is ", "Answer:", "the "),
    *("yes ", "No, ", "not ", "red. ", "is ", "red not blue; ", "2"),
    *("\nA. red", "but ", ". Wait, ", "so ", "? No", "if ", "-", "✅", "After ", "red ", "\nother"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_reply_gets_an_answer_or_an_error(reply):
    for record in (OPEN, YES_NO, CHOICE):
        found = read_reply(record, reply)
        assert found.has_answer or found.error


@pytest.mark.parametrize("piece", PIECES)
def test_a_model_that_repeats_itself_for_pages_is_parsed_in_time(piece):
    reply = f"The answer is B{piece * (50_000 // len(piece))}x, not red"
    start = time.process_time()
    for record in (YES_NO, CHOICE):
        read_reply(record, reply)
        read_reply(record, reply.removeprefix("The answer is B"))
    assert time.process_time() - start < 5  # A quadratic pattern takes far longer.
