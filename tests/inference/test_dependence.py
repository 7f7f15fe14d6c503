import numpy as np
import pytest

from benchmarks.plain import PlainReader
from mmvqa.apis import VideoQAInferencer
from mmvqa.inference.dependence import Dependence, check_answer
from mmvqa.io import Prediction, Record, read_frames
from mmvqa.io.records import clean_answer
from tests.app_server import write_shots
from tests.stored import CLIP, STORED


@pytest.mark.parametrize(
    ("no_evidence", "no_video", "words"),
    [
        ("dog", "cow", 'depends on the marked clips: without them the model says "dog", and'),
        ("dog", "two", "may be a guess from the question"),
        ("2", "cow", "depends on the video, but not on the marked clips"),
        ("two", "Two", "depends on neither"),
        (None, "cow", 'depends on the video: with none, the model says "cow"'),
        (None, "two", "does not depend on the video"),
    ],
)
def test_the_sentence_follows_the_three_answers(no_evidence, no_video, words):
    answers = (text and Prediction("0", text) for text in ("two", no_video, no_evidence))
    assert words in Dependence(*answers).sentence


def test_the_other_answers_are_those_from_a_blank_frame_and_from_the_other_clips(tiny, tmp_path):
    ask = VideoQAInferencer(tiny("blip"), evidence=tiny("siglip"), dtype="float32")
    video, plain = write_shots(tmp_path / "shots.mp4"), PlainReader(tiny("blip"))
    found = check_answer(ask, Record("0", str(video), "why red"))
    (others,) = np.nonzero(np.array(found.answer.clip_scores) < 0.5)
    edges = np.arange(5) * len(others) // 4
    frames = read_frames(video, 5 * others[(edges[:-1] + edges[1:]) // 2] + 2)
    assert found.no_evidence.prediction == clean_answer(plain.answer(frames, "why red"))
    assert found.no_video.prediction == clean_answer(plain.answer(0 * frames[:1], "why red"))
    assert len({answer.confidence for answer in vars(found).values()}) == 3


@pytest.mark.parametrize("model", sorted(STORED.glob("methods/*.pth")), ids=lambda path: path.stem)
def test_with_no_video_every_method_says_the_same_of_any_video(model):
    ask, videos = VideoQAInferencer(model), (CLIP, STORED / "data" / "0.mp4")
    one, two = (check_answer(ask, Record("0", str(video), "what color?")) for video in videos)
    assert one.answer.top != two.answer.top and one.no_video.top == two.no_video.top
