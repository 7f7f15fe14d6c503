"""A local model that reasons before it answers."""

import numpy as np
import pytest
import torch

from mmvqa.io import Record
from mmvqa.models.pretrained import ChatVLM, Frame
from mmvqa.models.pretrained.decoding import Decoder
from mmvqa.models.pretrained.reader import prediction_of

FRAMES = [Frame.of(np.zeros((16, 16, 3), np.uint8))]
REASONING = "It could be a cat, but it barks."


def thinker(tiny, monkeypatch, reply, opening="", **settings):
    reader = ChatVLM(name=tiny("smolvlm"), **settings)
    reader.processor.chat_template = reader.processor.chat_template.replace(
        "reply:", f"reply:{opening}"
    )
    tokens, write = reader.tokenizer(reply).input_ids + reader.ends, Decoder.write

    def scripted(decoder, *settings):
        waiting = iter(tokens)
        decoder.head = lambda _: torch.eye(len(reader.tokenizer))[[next(waiting)]]
        return write(decoder, *settings)

    monkeypatch.setattr(Decoder, "write", scripted)
    return reader


@torch.no_grad()
def answer(reader):
    return prediction_of(reader, Record("0", "", "who?"), *reader.generate(FRAMES, ["who?"]))


@pytest.mark.parametrize(
    ("opening", "reply"),
    [
        ("", f"<think>{REASONING}</think>Dog."),
        ("", "<think></think>Dog."),
        ("<think>\n", f"{REASONING}</think>Dog."),
        ("[THINK]", f"{REASONING}[/THINK]Dog."),
    ],
)
def test_it_is_given_room_unless_a_limit_is_set(opening, reply, tiny, monkeypatch):
    found = answer(thinker(tiny, monkeypatch, reply, opening))
    assert (found.prediction, found.reply, found.error) == ("dog", reply, None)
    monkeypatch.undo()
    found = answer(thinker(tiny, monkeypatch, reply, opening, max_new_tokens=12))
    assert found.prediction is None and "--max-new-tokens" in found.error


@torch.no_grad()
@pytest.mark.parametrize("share", [True, False])
def test_options_are_scored_after_the_reasoning(share, tiny, monkeypatch):
    def scores(opening):
        reader = thinker(tiny, monkeypatch, "", opening, share=share)
        return reader.score(FRAMES, ["who?"], [["cat", "dog"]])[0]

    closed = scores("<think></think>\n\n")
    assert scores("<think>") == pytest.approx(closed, abs=1e-4)
    assert scores("") != pytest.approx(closed, abs=1e-2)


def test_a_template_that_can_is_told_not_to_reason(tiny, monkeypatch):
    switch = "{% if enable_thinking is not defined or enable_thinking %}<think>{% endif %}"
    reader = thinker(tiny, monkeypatch, "", switch)
    assert "<think>" not in reader.tokenizer.decode(reader.prompt_tokens("who?", False))
