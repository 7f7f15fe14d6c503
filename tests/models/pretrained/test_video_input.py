"""Each family gets a video as its own processor would give it, and replies as generate does."""

import numpy as np
import pytest
import torch
import transformers as tf

from mmvqa.apis import VideoQAInferencer
from mmvqa.errors import UserError
from mmvqa.io import read_frames
from mmvqa.models.pretrained import ChatVLM, Frame
from mmvqa.models.pretrained.chat_inputs import AsVideo
from tests.videos import write_video

QUESTIONS = ["Who?", "What is the man slicing in the kitchen?", "How many", "Why"]
RATE, TOTAL = 25, 200


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    frames = np.random.default_rng(0).integers(256, size=(TOTAL, 6, 10, 3), dtype=np.uint8)
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    return write_video(path, frames.repeat(4, 1).repeat(4, 2))


def documented_call(processor, video, indices, question):
    """The frames with their video's real rate and length, as a processor takes them."""
    metadata = dict(total_num_frames=TOTAL, fps=RATE, duration=TOTAL / RATE)
    content = [
        dict(type="video", video=read_frames(video, indices)),
        dict(type="text", text=question),
    ]
    return processor.apply_chat_template(
        [dict(role="user", content=content)],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs=dict(
            do_sample_frames=False, video_metadata=[metadata | dict(frames_indices=[*indices])]
        ),
    )


def watch(model):
    """Note the pixels of the vision tower, and the arguments of the whole model."""
    pixels, calls = [], []
    names = ("vision_model", "visual", "vision_tower")
    tower = next(getattr(model.model, name) for name in names if hasattr(model.model, name))

    def note(_, args, kwargs):
        pixels.append(args[0] if args else kwargs["pixel_values"])

    tower.register_forward_pre_hook(note, with_kwargs=True)
    model.register_forward_pre_hook(lambda _, a, kwargs: calls.append(kwargs), with_kwargs=True)
    return pixels, calls


@pytest.mark.parametrize("family", AsVideo.FAMILIES)
@pytest.mark.parametrize(
    ("flags", "indices"),
    [
        (dict(frames=4), [25, 75, 125, 175]),
        (dict(fps=0.625), [20, 60, 100, 140, 180]),
        (dict(fps=5, frames=2), [50, 150]),
    ],
)
@torch.no_grad()
def test_ids_pixels_and_replies_equal_those_of_transformers(family, flags, indices, tiny, video):
    folder = tiny(family.replace("smolvlm", "talkative_smolvlm"))
    settings = dict(prompt="{question}", max_new_tokens=8, dtype="float32", evidence=False)
    settings |= dict(frames_as="video") if family == "smolvlm" else {}
    ask = VideoQAInferencer(folder, **settings, **flags)
    pixels, calls = watch((reader := ask.model.reader).model)
    replies = [row["reply"] for row in ask(video, QUESTIONS)["predictions"]]

    model = tf.AutoModelForImageTextToText.from_pretrained(folder)
    processor, (true_pixels, _) = tf.AutoProcessor.from_pretrained(folder), watch(model)
    assert len(calls) == 1, "the video is read once"
    for question, reply in zip(QUESTIONS, replies, strict=True):
        inputs = documented_call(processor, video, indices, question)
        ids = inputs["input_ids"][0].tolist()
        assert calls[0]["input_ids"][0].tolist() + reader.shown.tail(question) == ids
        for name in inputs.keys() & {"second_per_grid_ts", "video_grid_thw"}:
            torch.testing.assert_close(calls[0][name], inputs[name])
        tokens = model.generate(**inputs, max_new_tokens=8, do_sample=False)[0, len(ids) :]
        assert reply == processor.decode(tokens, skip_special_tokens=True).strip()
    assert torch.cat(pixels).equal(true_pixels[0])
    assert len(set(replies)) > 1


@pytest.mark.parametrize("family", AsVideo.FAMILIES)
@pytest.mark.parametrize("count", [1, 3])
@torch.no_grad()
def test_options_score_as_they_do_when_nothing_is_shared(family, count, tiny, video):
    frames = [Frame.of(p, 2.0 * n) for n, p in enumerate(read_frames(video, range(count)))]
    readers = [ChatVLM(name=tiny(family), video=True, share=share) for share in (True, False)]
    shared, plain = (reader.score(frames, QUESTIONS, [["Ab", "Cab"]] * 4) for reader in readers)
    assert readers[0].share and readers[0].reads_video
    np.testing.assert_allclose(shared, plain, atol=2e-3)


def test_a_window_keeps_the_videos_clock_and_hundreds_of_frames_are_read(tiny, video):
    ask = VideoQAInferencer(tiny("smolvlm"), evidence=False, fps=1)
    _, calls = watch(ask.model.reader.model)
    ask(video, "Who?", window=(5, 7))
    text = ask.model.reader.tokenizer.decode(calls[0]["input_ids"][0])
    assert "two frames from a 0:00:07" in text and "00:05:" in text and "00:06:" in text

    ask = VideoQAInferencer(tiny("smolvlm"), evidence=False, fps=100)
    pixels, _ = watch(ask.model.reader.model)
    with pytest.warns(UserWarning, match="longer than the 2,048 tokens.*Lower --frames"):
        ask(video, "Who?")
    assert len(pixels) == TOTAL - 2, "no frame is read twice, nor the first launch's two"


def test_evidence_is_read_at_the_rate(tiny, video):
    ask = VideoQAInferencer(tiny("qwen2_vl"), evidence=tiny("siglip"), fps=0.5)
    seen, generate = [], ask.model.reader.generate
    ask.model.reader.generate = lambda f, questions: seen.append(f) or generate(f, questions)
    (row,) = ask(video, "Who?")["predictions"]
    kept = sum(score > 0.5 for score in row["clip_scores"])
    assert len(row["clip_scores"]) == 20 and len(seen[0]) == max(round(kept * 0.4 * 0.5), 1)


def test_another_family_and_a_template_without_video_get_images(tiny):
    with pytest.warns(UserWarning, match="gets separate images"):
        assert not ChatVLM(name=tiny("llava"), video=True).reads_video
    reader = ChatVLM(name=tiny("qwen2_vl"))
    assert not reader.reads_video
    reader.processor.chat_template = reader.processor.chat_template.replace("<|video_pad|>", "")
    assert not AsVideo(reader.processor, reader.model.config).is_supported()


@pytest.mark.parametrize(
    ("family", "flags", "is_video"),
    [
        ("smolvlm", dict(frames=4), False),
        ("smolvlm", dict(frames=5), True),
        ("internvl", {}, True),
        ("internvl", dict(frames_as="images"), False),
    ],
)
def test_what_a_model_by_name_gets(family, flags, is_video, tiny):
    assert (
        VideoQAInferencer(tiny(family), evidence=False, **flags).model.reader.reads_video
        is is_video
    )


@pytest.mark.parametrize("flags", [dict(device="auto"), dict(dtype="float16")])
def test_a_spread_model_and_float16_answer(flags, tiny, video):
    usual, other = (
        VideoQAInferencer(tiny("qwen2_5_vl"), evidence=False, **{"dtype": "float32"} | settings)
        for settings in ({}, flags)
    )
    found = [ask(video, "Who?", ["Ab", "Cab"])["predictions"][0] for ask in (usual, other)]
    assert found[1]["confidence"] == pytest.approx(found[0]["confidence"], abs=0.05)
    reader = other.model.to("meta").reader  # A spread model stays where it was put.
    assert (reader.model.device.type == "cpu") is ("device" in flags)
    assert (reader.model.dtype == torch.float16) is ("dtype" in flags)


@pytest.mark.parametrize("fps", [0, -1, float("nan"), float("inf")])
def test_a_rate_must_be_a_number_above_0(fps, tiny):
    with pytest.raises(UserError, match="--fps must be"):
        VideoQAInferencer(tiny("blip"), fps=fps)


@pytest.mark.parametrize("family", ["qwen2_5_vl", "qwen3_vl"])
def test_a_processors_settings_reach_the_video(family, tiny, video):
    frames = [*map(Frame.of, read_frames(video, range(4)))]
    small = dict(size=dict(shortest_edge=64, longest_edge=256), cap_pixels_per_frame=True)
    readers = [ChatVLM(name=tiny(family), video=True, processor=p) for p in (None, small)]
    usual, fewer = (reader.shown.inputs(frames, "?")["input_ids"].numel() for reader in readers)
    assert fewer < usual and readers[1].processor.video_processor.cap_pixels_per_frame
