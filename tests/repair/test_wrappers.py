"""Each repair, around a model whose answers are written out by hand."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from scipy.special import softmax

from mmvqa.io import Prediction, Record
from mmvqa.io.predictions import with_shares
from mmvqa.io.replies.parser import REQUEST_FAILED, shown_answer
from mmvqa.models.pretrained import ChatVLM, Frame
from mmvqa.models.pretrained.reader import Reply, prediction_of, question_for
from mmvqa.models.repairs import AddLikelihood, Calibrate, RemovePrior, Rotations
from mmvqa.structures import VQADataSample
from mmvqa.structures.answerer import Answerer, ModelInput
from mmvqa.structures.rotations import order, rotations


@dataclass
class Scripted(Answerer):
    reply: object
    asked: list = field(default_factory=list)

    def answer(self, inputs):
        records = [asked.sample.record for asked in inputs]
        self.asked += records
        return list(map(self.reply, records))


def answer(model, question="which?", options=None):
    record = Record("0", "v", question, options=options and tuple(options))
    return model.answer([ModelInput(VQADataSample(record=record), torch.empty(0))])[0]


def rating(logits):
    return Scripted(lambda r: with_shares(Prediction(r.id), r, softmax(logits(r.options)).tolist()))


def test_stopping_early_gives_the_answer_of_all_rotations_from_any_start():
    rng, saved = np.random.default_rng(0), 0
    for count in [2, 3, 4, 5, 7] * 20:
        options = list("abcdefg"[:count])
        table = 3 * rng.normal(size=(count, count)) + 9 * rng.random() * np.eye(count)[:, :1]

        def logits(shown, table=table):
            return [table["abcdefg".index(text), place] for place, text in enumerate(shown)]

        totals, turns = dict.fromkeys(options, 0), [options[n:] + options[:n] for n in range(count)]
        for shown in turns:
            for text, share in zip(shown, softmax(logits(shown)), strict=True):
                totals[text] += share
        for shown in turns:
            found = answer(Rotations(model := rating(logits)), options=shown)
            assert found.prediction == shown[found.prediction_index]
            assert totals[found.prediction] == pytest.approx(max(totals.values()))
            saved += count - len(model.asked)
    assert saved > 50


def test_votes_leave_out_what_names_no_option_and_a_tie_favours_no_place():
    votes = iter([1, -1, 1, 2])  # The options b, none, d and b.
    model = Scripted(lambda record: Prediction(record.id, "", next(votes)))
    found = answer(Rotations(model), options="abcd")
    assert (found.prediction, found.confidence) == ("b", pytest.approx(2 / 3))
    first = Rotations(Scripted(lambda record: Prediction(record.id, "", 0)))
    assert len({answer(first, options=o).prediction for o in itertools.permutations("abc")}) == 1


def test_a_failed_request_is_never_outvoted_and_an_open_question_is_asked_once():
    failed = Prediction("0", reply="", error=f"{REQUEST_FAILED} 500")
    model = Scripted(lambda r: failed if (r.options or "a")[0] == "b" else Prediction("0", "x", 0))
    assert answer(Rotations(model), options="abcd").error == failed.error
    model.asked.clear()
    assert answer(Rotations(model)).prediction == "x" and len(model.asked) == 1


@pytest.mark.parametrize(
    ("last", "moved"),
    [
        ("None of the above", [1, 2, 0, 3]),
        ("all of these", [1, 2, 0, 3]),
        ("Both.", [1, 2, 0, 3]),
        ("both A and B", None),
        ("A, B and C", None),
        ("Options 1 and 2", None),
        ("the first two", None),
        ("both hands", [1, 2, 3, 0]),
        ("A man and a dog", [1, 2, 3, 0]),
        ("he lifts all of them above the table", [1, 2, 3, 0]),
    ],
)
def test_an_option_that_speaks_of_the_others_keeps_its_meaning(last, moved):
    record = Record("", "", "", options=("x", "y", "z", last))
    assert (order(record, 1) if rotations(record) else None) == moved


def test_a_prior_is_subtracted_only_from_its_own_kind_of_question():
    model = RemovePrior(rating(lambda options: [2, 1, 0][: len(options)]), {"3": [0, -2, -2]})
    found = answer(model, options="abc")
    assert found.prediction_index == 1 and found.confidence == pytest.approx(softmax([2, 3, 2])[1])
    assert answer(model, options="ab").prediction == "a"
    says_yes = Scripted(lambda r: with_shares(Prediction(r.id, reply="Yes, it is."), r, [0.6, 0.4]))
    assert shown_answer(answer(RemovePrior(says_yes, yes_no=[-0.1, -2]))) == "no"


def test_the_likelihood_is_asked_of_the_model_itself_and_joined_with_its_letters():
    class TwoWays(Answerer):
        def answer(self, inputs):
            shares = ([0.1, 0.9] if a.sample.get("scored") else [0.6, 0.4] for a in inputs)
            return [with_shares(Prediction("0"), a.sample.record, next(shares)) for a in inputs]

    found = answer(AddLikelihood(Rotations(TwoWays()), [1, 0.5]), options="ab")
    assert (found.prediction, found.confidence) == ("b", pytest.approx(0.75))


def test_calibration_keeps_the_order_of_the_answers():
    model = Calibrate(rating(lambda _: np.log([0.8, 0.15, 0.05])), {"choice": [0.5, -np.log(8)]})
    top = answer(model, options="abc").top
    assert [ranked["confidence"] for ranked in top] == pytest.approx([0.2, 0.2, 0.2])


@torch.no_grad()
def test_rotations_share_their_question_and_get_the_same_probabilities(tiny):
    reader = ChatVLM(name=tiny("smolvlm"), choice="letter", max_new_tokens=3)
    reader.model.lm_head.weight[reader.tokenizer.convert_tokens_to_ids([*"ABC"])] *= 30
    frames, lengths = [Frame.of(np.zeros((16, 16, 3), np.uint8))], []
    records = [
        Record("", "", text, options=options)
        for text in ("what is the man in the kitchen slicing?", "who?")
        for options in (("x", "y", "zz"), ("y", "zz", "x"), ("zz", "x", "y"))
    ]
    questions = [question_for(reader, record) for record in records]
    alone = [reader.generate(frames, [question])[0] for question in questions]
    reader.model.get_decoder().register_forward_hook(lambda *a: lengths.append(a[2][0].shape[1]))
    together = reader.generate(frames, questions)
    assert lengths[0] < sum(len(reader.prompt_tokens(q, False)) for q in questions) - 2 * 38
    for one, other in zip(alone, together, strict=True):
        assert one.tokens == other.tokens and one.alternatives.keys() >= {*"ABC"}
        assert one.alternatives == pytest.approx(other.alternatives, abs=2e-2)


def test_a_confidence_is_that_of_the_answer(tiny):
    reader = ChatVLM(name=tiny("smolvlm"), choice="letter")

    def read(text, options=None, **more):
        reply = Reply(text, log_probability=-6.0, tokens=[0] * len(text.split()), **more)
        return prediction_of(reader, Record("", "", "is it?", options=options), reply).confidence

    letters = dict(alternatives={"A": np.log(0.1), "B": np.log(0.3), "C": 0})
    assert read("B. two", ("one", "two"), **letters) == pytest.approx(0.75)
    assert read("No, it is not so.", alternatives={"yes": -1, "no": -1 + np.log(4)}) == 0.8
    assert read("B? No: the answer is A", ("one", "two"), **letters) == pytest.approx(np.exp(-1))
    assert read("A man is slicing an onion") == pytest.approx(np.exp(-1))
    assert read("An onion") == pytest.approx(np.exp(-6))
