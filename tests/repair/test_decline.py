"""What a question takes for granted, and declining where that is not in the video."""

import json
import re

import pytest
from scipy.special import expit

from mmvqa.apis import VideoQAInferencer
from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.evidence.premises import premise_of
from mmvqa.io.predictions import Prediction, with_shares
from mmvqa.models.repairs import CheckPremise
from tests.chat_server import chat_server, completion
from tests.repair.test_wrappers import Scripted, answer
from tests.stored import CLIP, MODEL


@pytest.mark.parametrize(
    ("question", "said", "event"),
    [
        ("what is the man slicing?", "onion", "a man slicing onion"),
        ("What's the woman mixing in a bowl?", "rice", "a woman mixing rice in a bowl"),
        ("what is the dog playing with?", "ball", "a dog playing with ball"),
        ("what is the elephant doing in the video?", "painting", "an elephant"),
        ("who is playing the guitar?", "man", "someone playing a guitar"),
        ("who pours the tea at the beginning?", "man", "someone pours a tea"),
        ("what chases a ball?", "dog", "dog chases a ball"),
        ("why did the boy fall", "he slipped", "a boy fall"),
        ("how many goats are eating?", "2", "goats eating"),
        ("Look closely. Where is the cup?", "table", "a cup"),
    ],
)
def test_a_question_becomes_a_caption(question, said, event):
    assert premise_of(question, said).event == event


def no_giraffe(frames, question, options):
    """It invents an answer to anything, but knows what is there."""
    if question.lower().startswith(("is there", "is this a picture", "are there", "can you see")):
        return "No." if "giraffe" in question else "Yes."
    if question.startswith("How many zebras"):
        return "0"
    return options[0] if options else "No one." if "drum" in question else "White."


DECLINED = [
    "What color is the giraffe?",
    "what is the giraffe eating?",
    "Who is feeding the giraffe?",
    "Why does the giraffe bend down near the end of the video?",
    "How many giraffes are there?",
    "Where is the giraffe?",
    "Which tree does the giraffe like?",
    "Is the giraffe white?",
    "Does the giraffe run?",
    "Describe the giraffe.",
    "The giraffe is eating what?",
    "Who plays the drum?",
]
ANSWERED = [
    "What color is the dog?",
    "Is there a giraffe?",
    "Are there any giraffes?",
    "Can you see a giraffe?",
    "Is a giraffe walking?",
    "How many zebras follow the giraffe?",
    "Which animal is not there, the giraffe or the dog?",
    "What is happening in the video?",
    "¿Dónde está la jirafa?",
    "?",
]


@pytest.mark.parametrize("options", [None, ["white", "brown"]])
def test_every_form_of_question_about_what_is_absent_is_declined(options):
    skipped = ("drum", "zebras") if options else ()
    questions = [q for q in DECLINED + ANSWERED if not any(word in q for word in skipped)]
    found = VideoQAInferencer(no_giraffe, decline=True)(CLIP, questions, options)["predictions"]
    declined = [row["question"] for row in found if row["declined"]]
    assert declined == [question for question in questions if question in DECLINED]
    assert found[0]["prediction"] == "white" and "a giraffe" in found[0]["declined"]


def test_ask_says_so_and_a_table_has_a_column_for_it(tmp_path, capsys):
    (table := tmp_path / "q.csv").write_text(f"video,question\n{CLIP.name},{DECLINED[0]}")
    with chat_server(lambda _, text, __: completion(no_giraffe(None, text, None))) as server:
        ask = ["ask", "m", "--endpoint", server.url, "--decline", "--frames", "1"]
        assert main([*ask, str(CLIP), DECLINED[0]]) == 0
        printed = " ".join(capsys.readouterr().out.split())
        assert "does not seem to be in the video" in printed and "Its guess White." in printed
        assert main([*ask, str(CLIP), "Is there a giraffe?", "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert (found["prediction"], found["declined"]) == ("no", None)
        flags = "--table", table, "--videos", CLIP.parent, "--out", tmp_path / "out.csv"
        assert main([*ask, *map(str, flags)]) == 0
    header, row = (tmp_path / "out.csv").read_text().splitlines()
    assert header.endswith("reply,error,declined") and "does not seem" in row


def test_a_trained_head_cannot_be_asked_about_a_premise():
    with pytest.raises(UserError, match="--decline is for"):
        VideoQAInferencer(MODEL, decline=True)


@pytest.mark.parametrize("leaning", [-4, 0, 4])
def test_a_leaning_to_yes_or_no_does_not_move_the_threshold(leaning):
    def reply(record):
        odds = leaning + (-1 if re.search("giraffe|penguin|submarine", record.question) else 1)
        return with_shares(Prediction(record.id), record, [expit(odds), expit(-odds)])

    def white(record):
        return reply(record) if record.question.startswith("is") else Prediction("0", "white")

    model = CheckPremise(Scripted(white))
    assert answer(model, DECLINED[0]).declined and not answer(model, ANSWERED[0]).declined
