import numpy as np
import pytest
import torch

from mmvqa.audit.probing import changes
from mmvqa.audit.probing.prober import Prober, draw_donors
from mmvqa.errors import UserError
from mmvqa.io import Prediction
from mmvqa.structures import VQADataSample
from mmvqa.structures.answerer import Answerer, ModelAnswerer, ModelInput
from tests.models.tiny import ALL_METHODS, RECORDS, batch, build


def probe(answerer):
    prober = Prober(answerer, RECORDS, lambda row: {k: v[0] for k, v in batch([row]).items()})
    assert sum(prober.ask(range(len(RECORDS)))) == len(RECORDS)
    return prober.answers()


def ask(model, row, clips):
    sample = VQADataSample(record=RECORDS[row], clip_times=None)
    return model.test_step({"inputs": [clips], "data_samples": [sample]})[0].prediction


@pytest.mark.parametrize("head", ["OpenEndedHead", "MultipleChoiceHead"])
@pytest.mark.parametrize("method", ALL_METHODS)
def test_answers_are_those_of_the_test_loop(method, head):
    model = build(method, head=head).eval()
    answers, videos = probe(ModelAnswerer(model)), batch()["inputs"]
    for row, donor in enumerate(draw_donors([record.video for record in RECORDS])):
        expected = ask(model, row, videos[row])
        assert answers.predictions[row].prediction == expected.prediction
        assert answers.predictions[row].confidence == pytest.approx(expected.confidence, abs=1e-5)
        swapped = ask(model, row, videos[donor])
        assert answers.probes["swapped_video"][row].prediction == swapped.prediction
    assert ("evidence_removed" in answers.probes) == ("IGV" in method)
    halves = ["text"] if head == "MultipleChoiceHead" else ["text", "video"]
    assert list(answers.queries) == (halves if "Confounder" in method else [])


@torch.no_grad()
def test_each_change_is_what_its_name_says():
    model = build("IGV").eval()

    def prepared(row, clips):
        return model.data_preprocessor(batch([row]) | {"inputs": [clips]}, False)["inputs"]

    def reading(clips, weights):
        embedded = model.embed(prepared(2, clips))
        return model.answer([embedded.clips], [weights.float()[None]], embedded.text)[0]

    video = batch([2])["inputs"][0]
    other, original = torch.randn_like(video), prepared(2, video)
    output = model.infer(original, model.embed(original))
    picked, order = output.selection.weights[0] > 0, np.array([4, 0, 3, 1, 2])
    assert 0 < picked.sum() < len(picked)
    mixed = torch.where(picked[:, None], video, other)
    expected = {
        "no_video": reading(other, torch.zeros(5)),
        "one_frame": reading(video, torch.arange(5) == 2),
        "first_frame": reading(video, torch.arange(5) == 0),
        "reversed_time": model(prepared(2, video[[4, 3, 2, 1, 0]])),
        "shuffled_clips": model(prepared(2, video[order])),
        "random_clips": reading(video, picked.flip(0)),
        "swapped_video": model(prepared(2, other)),
        "evidence_only": output.logits,
        "evidence_removed": reading(torch.where(picked[:, None], other, video), ~picked),
        "complement_replaced": reading(mixed, torch.ones(len(video))),
        "picked_again": model(prepared(2, mixed)),
    }
    footage = changes.Footage(video, other, picked.tolist(), order, -np.arange(9))
    assert {*changes.OF_THE_VIDEO, *changes.OF_THE_EVIDENCE} == expected.keys()
    for name, logits in expected.items():
        asked = ModelInput(batch([2])["data_samples"][0], *footage.changed(name))
        (found,) = ModelAnswerer(model).answer([asked])
        confidences = sorted(logits[0].softmax(0).tolist(), reverse=True)
        assert [row["confidence"] for row in found.top] == pytest.approx(confidences), name


def test_any_answerer_can_be_probed():
    class Counting(Answerer):
        def answer(self, inputs):
            return [Prediction(item.sample.record.id, str(len(item.clips))) for item in inputs]

    answers = probe(Counting())
    said = {name: [p.prediction for p in found] for name, found in answers.probes.items()}
    donors = draw_donors([record.video for record in RECORDS])
    assert said.pop("swapped_video") == [str(3 + n) for n in donors]
    assert list(said.values()) == [list("3456")] * 5


def test_every_video_stands_in_for_one_other():
    videos = list("aabcccde")
    donors = [videos[row] for row in draw_donors(videos)]
    assert all(video != donor for video, donor in zip(videos, donors, strict=True))
    assert sorted(dict(zip(videos, donors, strict=True)).values()) == list("abcde")
    assert draw_donors(["a", "a"]) is None


def test_clips_always_move():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        one, two, four = (changes.shuffled_places(count, rng).tolist() for count in (1, 2, 4))
        assert (one, two) == ([0], [1, 0])
        assert four != sorted(four) == [0, 1, 2, 3]


def test_a_diverged_model_is_refused():
    model = build().eval()
    torch.nn.init.constant_(model.head.classifier.bias, torch.nan)
    with pytest.raises(UserError, match="not finite"):
        probe(ModelAnswerer(model))
