"""The released models, on photographs. They download 3.3 GB, so MMVQA_TEST_HUB must be set."""

import os

import pytest
from PIL import Image

from benchmarks.plain import PlainReader
from mmvqa.apis import VideoQAInferencer
from mmvqa.errors import UserError
from mmvqa.io import read_frames
from mmvqa.io.records import clean_answer
from tests.photos import SECONDS, write_photos

pytestmark = pytest.mark.skipif(
    not os.environ.get("MMVQA_TEST_HUB"), reason="MMVQA_TEST_HUB is unset"
)
BLIP, SMOL = "Salesforce/blip-vqa-base", "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def load(name, **settings):
    try:
        return VideoQAInferencer(name, dtype="float32", **settings)
    except UserError as error:
        if "hf download" not in str(error):
            raise
        pytest.skip(f"The hub does not give {name}")


def test_blip_answers_each_question_from_its_own_shot(tmp_path):
    ask, video = load(BLIP), write_photos(tmp_path / "photos.mp4")
    questions = ["what color are the cat's eyes?", "what is in the cup?"]
    cat, cup = ask(video, questions)["predictions"]
    assert cat["span"] == pytest.approx((SECONDS, 2 * SECONDS), abs=0.9)
    assert cup["span"] == pytest.approx((2 * SECONDS, 3 * SECONDS), abs=0.9)
    assert cup["prediction"] == "coffee" and cat["prediction"] in ("green", "yellow")


@pytest.mark.parametrize("name", [BLIP, SMOL])
def test_answers_equal_those_of_plain_transformers(name, tmp_path):
    ask, frames = load(name, evidence=False), tmp_path / "frames"
    frames.mkdir()
    (frame,) = read_frames(write_photos(tmp_path / "cat.mp4", ["chelsea"]), [50])
    Image.fromarray(frame).save(frames / "1.png")
    ask.model.num_frames = 1
    questions = [
        "what animal is this?",
        "what is the colour of the nose of the animal in the picture?",
    ]
    found = [row["prediction"] for row in ask(frames, questions)["predictions"]]
    plain, prompt = PlainReader(name), getattr(ask.model.reader, "prompt", "{question}")
    assert found == [
        clean_answer(plain.answer([frame], prompt.format(question=q.capitalize())))
        for q in questions
    ]
    assert found[0] == "cat"
    (chosen,) = ask(frames, questions[0], ["a large brown dog", "a cat", "horse"])["predictions"]
    assert chosen["prediction"] == "a cat"
