"""Readers that share work answer as plain transformers does, one question at a time."""

import math

import numpy as np
import pytest
import torch

from benchmarks.plain import PlainReader
from mmvqa.errors import UserError
from mmvqa.io.records import clean_answer
from mmvqa.models.pretrained import BLIPVQA, ChatVLM, chat
from mmvqa.models.pretrained.frames import Frame

READERS = ["blip", *chat._SHARING, "llava"]
PIXELS = np.random.default_rng(0).integers(256, size=(4, 20, 36, 3), dtype=np.uint8)
QUESTIONS = ["Who?", "What is the man slicing in the kitchen?", "How many", "Where is it?", "Why"]
OPTIONS = [
    ["Ab", "B", "Cab bad"],
    ["D", "E"],
    ["Fade", "Gag", "H", "Bead"],
    ["A", "Ace"],
    ["Be", "Cd"],
]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def reader_of(family, tiny, **settings):
    if family == "blip":
        return BLIPVQA(name=tiny(family), **settings)
    return ChatVLM(name=tiny(family), prompt="{question}", choice_prompt="{question}", **settings)


@pytest.mark.parametrize("family", READERS)
def test_answers_equal_those_of_generate_in_any_batch(family, tiny):
    reader, plain = reader_of(family, tiny), PlainReader(tiny(family))
    seen = set()
    for clips in ([0, 1, 2], [2, 3], [3], [0, 1, 2]):
        frames = [Frame.of(PIXELS[clip]) for clip in clips]
        expected = [plain.answer(PIXELS[clips], question) for question in QUESTIONS]
        together = reader.generate(frames, QUESTIONS)
        alone = [reader.generate(frames, [question])[0] for question in QUESTIONS]
        for replies in (together, alone):
            assert [
                reader.tokenizer.decode(r.tokens, skip_special_tokens=True) for r in replies
            ] == expected
        assert [r.log_probability for r in together] == pytest.approx(
            [r.log_probability for r in alone], abs=1e-3
        )
        seen.update(expected)
    assert len(seen) > 3 and len(set(map(len, seen))) > 1, "the inputs must matter"
    assert getattr(reader, "share", True) is (family != "llava")


def plain_likelihood(plain, question, option):
    """Return the summed log-probability of an option's tokens, and their number."""
    inputs, tokenizer = plain.inputs(PIXELS[:2], question), plain.processor.tokenizer
    if plain.is_blip:
        ids = torch.tensor([[5, *tokenizer(option).input_ids[1:]]])
        count = ids.shape[1] - 1
        return -plain.model(**inputs, labels=ids).loss.item() * count, count
    total, ids = 0.0, tokenizer(f" {option}").input_ids
    allowed = dict(
        prefix_allowed_tokens_fn=lambda _, so_far: [ids[len(so_far) - inputs["input_ids"].shape[1]]]
    )
    wanted = dict(max_new_tokens=len(ids), return_dict_in_generate=True, output_logits=True)
    for token, logits in zip(
        ids, plain.model.generate(**inputs, **allowed, **wanted).logits, strict=True
    ):
        total += logits[0].log_softmax(0)[token].item()
    return total, len(ids)


@pytest.mark.parametrize("family", READERS)
def test_options_get_their_likelihood(family, tiny, monkeypatch):
    monkeypatch.setattr("mmvqa.models.pretrained.decoding._TOKENS_AT_ONCE", 24)
    plain, frames = PlainReader(tiny(family)), [*map(Frame.of, PIXELS[:2])]
    found = reader_of(family, tiny).score(frames, QUESTIONS, OPTIONS)
    for question, options, scores in zip(QUESTIONS, OPTIONS, found, strict=True):
        pairs = [plain_likelihood(plain, question, option) for option in options]
        assert scores == pytest.approx(
            [total / count ** (1 if family == "blip" else 0.5) for total, count in pairs], abs=2e-3
        )


def test_the_plain_path_gives_the_same_confidence(tiny):
    frames = [*map(Frame.of, PIXELS)]
    shared, plain = (
        reader_of("smolvlm", tiny, share=s).generate(frames, QUESTIONS) for s in (True, False)
    )
    assert [r.tokens for r in shared] == [r.tokens for r in plain]
    assert [r.log_probability for r in shared] == pytest.approx(
        [r.log_probability for r in plain], abs=1e-3
    )


def test_a_template_that_asks_before_the_images_is_not_shared(tiny):
    reader, plain = reader_of("smolvlm", tiny), PlainReader(tiny("smolvlm"))
    for each in (reader, plain):
        each.processor.chat_template = each.processor.chat_template.replace(
            "m.content", "m.content|reverse"
        )
    replies = reader.generate([*map(Frame.of, PIXELS)], QUESTIONS)
    assert list(map(reader.text_of, replies)) == [plain.answer(PIXELS, q) for q in QUESTIONS]


@pytest.mark.parametrize("family", ["blip", "smolvlm"])
def test_each_frame_is_embedded_once(family, tiny):
    reader, calls = reader_of(family, tiny), []
    tower = reader.model.vision_model if family == "blip" else reader.model.model.vision_model
    tower.post_layernorm.register_forward_hook(lambda _, inputs, out: calls.append(len(out)))
    for clips in ([0, 1], [1, 2], [0, 2]):
        frames = [Frame.of(PIXELS[clip].copy()) for clip in clips]
        reader.generate(frames, QUESTIONS), reader.score(frames, QUESTIONS, OPTIONS)
    assert sum(calls) == 3


@pytest.mark.parametrize("family", READERS)
def test_bfloat16_and_control_tokens_and_the_limit(family, tiny):
    reader, frames = reader_of(family, tiny, dtype="bfloat16"), [*map(Frame.of, PIXELS[:2])]
    odd = "<image> <|image_pad|> [SEP] <end> {question}?"
    assert not set(reader.tokenizer(reader.as_text(odd), add_special_tokens=False).input_ids) & (
        set(reader.tokenizer.all_special_ids) - {reader.tokenizer.unk_token_id}
    )
    assert math.isfinite(reader.generate(frames, [odd])[0].log_probability)
    assert np.isfinite(reader.score(frames, [odd], [[odd, "\u200b", "a"]])).all()
    with pytest.raises(UserError, match="limit of 500 tokens"):
        reader.generate(frames, ["a " * 501])


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (" A man.", "man"),
        ("The T-shirt, the cap!\nMore", "t-shirt cap"),
        ('**"Two"**', "two"),
        ("3.5, -2 or 50%.", "3.5 -2 or 50%"),
        ("A.", "a"),
        ("猫。", "猫"),
        ("...", ""),
    ],
)
def test_a_reply_is_cleaned(reply, answer):
    assert clean_answer(reply) == answer
