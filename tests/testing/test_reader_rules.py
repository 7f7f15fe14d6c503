"""mmvqa's readers keep the contract, and each way to break it is caught."""

import random

import pytest

from mmvqa.models.pretrained import Reader, Reply
from mmvqa.testing import check_reader


@pytest.mark.parametrize("family", ["blip", "smolvlm", "qwen2_vl", "llava"])
def test_a_hub_model_keeps_it(family, tiny):
    kind = "mmvqa.BLIPVQA" if family == "blip" else "mmvqa.ChatVLM"
    check_reader(dict(type=kind, name=tiny(family), max_new_tokens=4))


def test_a_function_keeps_it():
    check_reader(dict(type="mmvqa.FunctionReader", function=lambda frames, *_: str(frames.sum())))


def each(reply):
    return lambda self, frames, questions: [reply(self, frames, questions) for _ in questions]


def by_place(self, frames, questions, options):
    return [list(range(len(texts))) for texts in options]


def counting(self, *_):
    self.calls = getattr(self, "calls", 0) + 1
    return Reply("")


SCORES = dict(choices=("likelihood",))
BROKEN = [
    (dict(choices="letter"), "is a tuple"),
    (SCORES, "it scores"),
    (dict(generate=lambda *_: [Reply("")]), "one reply for each question"),
    (dict(generate=each(lambda *_: "dog")), "is a `Reply`"),
    (dict(generate=each(lambda *_: Reply("dog", "done"))), "`ending`"),
    (dict(generate=each(lambda *_: Reply("dog", log_probability=0.9))), "at most 0"),
    (dict(generate=each(lambda *_: Reply(str(random.random())))), "does not sample"),
    (dict(generate=each(lambda _, __, asked: Reply(str(len(asked))))), "the other questions"),
    (dict(generate=each(lambda _, f, __: f[0].pixels.fill(0) or Reply(""))), "change the frames"),
    (SCORES | dict(score=lambda *_: [[0.0]]), "a number for each option"),
    (SCORES | dict(score=by_place), "the options' order"),
    (dict(generate=each(counting), fingerprint=lambda s: vars(s).get("calls")), "`fingerprint`"),
]


@pytest.mark.parametrize(("members", "rule"), BROKEN, ids=[rule for _, rule in BROKEN])
def test_a_broken_rule_is_named(members, rule):
    broken = type("Broken", (Reader,), dict(generate=each(lambda *_: Reply("dog"))) | members)
    with pytest.raises(AssertionError, match=rule):
        check_reader(dict(type=broken))
