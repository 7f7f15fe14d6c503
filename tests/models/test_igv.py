from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from mmvqa.models.heads.selection import select
from mmvqa.models.methods import Embedded
from mmvqa.models.methods.memory_bank import MemoryBank
from mmvqa.models.methods.readout import evidence_span
from mmvqa.structures import Masked
from tests.models.tiny import BUDGETED, RECORDS, batch, build


def test_loss_equals_the_papers_three_passes_sample_by_sample(monkeypatch):
    model = build("IGV")
    inputs = model.data_preprocessor(batch())["inputs"]
    donors = torch.randn_like(inputs.video.values)
    monkeypatch.setattr(model.memory_bank, "draw", lambda *_: (donors, torch.ones(4) > 0))
    torch.manual_seed(1)
    found = model(inputs, mode="loss")

    clips, text = model.embed_video(inputs.video), model.embed_text(inputs.question)
    torch.manual_seed(1)
    causal = model.grounding(clips, text).weights
    terms = []
    for row, real in enumerate(clips.mask):

        def predict(video, weights, row=row):
            words = Masked(text.values[[row]], text.mask[[row]])
            fused = model.backbone.fuse(
                Masked(video[None], weights[None] >= 0), weights[None], words
            )
            return model.head.classifier(fused.pooled[0]).softmax(0)

        original, m = clips.values[row, real], causal[row, real]
        other = model.backbone.embed_video(donors[[row]])[0, real]
        mixed = m[:, None, None] * original + (1 - m[:, None, None]) * other
        c, t, v = predict(original, m), predict(original, 1 - m), predict(mixed, torch.ones_like(m))
        uniform = torch.full_like(t, 1 / len(t))
        kl_t, kl_v = F.kl_div(t.log(), uniform, reduction="sum"), (c * (c / v).log()).sum()
        terms.append(torch.stack([-c[inputs.labels[row]].log(), 0.1 * kl_t, 0.1 * kl_v]))
    expected = torch.stack(terms).mean(0)
    found = torch.stack([found[f"loss_{n}"] for n in ("answer", "complement", "intervention")])
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-7)
    gradients = (torch.autograd.grad(x.sum(), list(model.parameters())) for x in (found, expected))
    torch.testing.assert_close(*gradients, rtol=1e-2, atol=1e-5)


def test_without_a_donor_there_is_no_consistency_term():
    model = build("IGV")
    one_video = [replace(record, video="v") for record in RECORDS]
    assert (
        model(**model.data_preprocessor(batch(records=one_video)), mode="loss")["loss_intervention"]
        == 0
    )
    assert model(**model.data_preprocessor(batch([0])), mode="loss")["loss_intervention"] > 0
    assert not any("bank" in name for name in model.state_dict())


@pytest.mark.parametrize("method", ["IGV", "SparseIGV"])
def test_the_options_do_not_steer_the_grounding(method):
    model = build(method, head="MultipleChoiceHead").eval()
    swapped = [replace(record, options=("cats", "dogs"), answer_index=0) for record in RECORDS]
    first, second = model.test_step(batch()), model.test_step(batch(records=swapped))
    assert [s.prediction.clip_scores for s in first] == [s.prediction.clip_scores for s in second]
    assert [len(sample.prediction.top) for sample in first] == [2, 3, 4, 2]


def test_the_budgeted_warm_up_is_erm_on_whole_videos_and_leaves_no_parameter_out():
    sparse, erm = build("SparseIGV", **BUDGETED), build("ERM")
    sparse.strength = 0
    inputs = sparse.data_preprocessor(batch())
    losses = sparse(**inputs, mode="loss")
    assert losses["loss_answer"] == erm(**inputs, mode="loss")["loss_answer"]
    assert losses["selected"] > 0.8
    sparse.parse_losses(losses)[0].backward()
    assert all(parameter.grad is not None for parameter in sparse.parameters())


def test_at_full_strength_the_sparse_loss_uses_the_selection_it_infers_with():
    model = build("SparseIGV", **BUDGETED).eval()
    inputs = model.data_preprocessor(batch())["inputs"]
    model.grounding.bias.data.zero_()
    embedded = Embedded(model.embed_video(inputs.video), model.embed_text(inputs.question))
    output = model.infer(inputs, embedded)
    assert output.selection.weights.sum(1).tolist() == [1, 1, 1, 1]
    expected = F.cross_entropy(output.logits, inputs.labels)
    torch.testing.assert_close(model.loss(inputs, embedded)["loss_answer"], expected)


def test_selection_samples_at_the_stated_odds_and_is_hard():
    torch.manual_seed(0)
    log_odds = torch.tensor([[9.0, 1.0, -1.0, 5.0]]).repeat(20_000, 1)
    weights = select(log_odds, torch.arange(4).expand(20_000, 4) < 3, 1.0, sample=True).weights
    assert weights.unique().tolist() == [0, 1]
    assert weights.mean(0).tolist() == pytest.approx([1, 0.731, 0.269, 0], abs=0.01)


def test_selection_keeps_the_best_real_clip_when_none_passes():
    selection = select(torch.tensor([[-3.0, -1, 5]]), torch.tensor([[1, 1, 0]]) > 0, 1.0, False)
    assert selection.weights.tolist() == [[0, 1, 0]]


def test_the_span_is_the_run_with_the_highest_sum():
    times = [(k, k + 1) for k in range(5)]
    assert evidence_span([True, False, True, True, False], [0.9, 0, 0.6, 0.6, 0.4], times) == (2, 4)


def videos(keys, clips=3):
    """Each clip holds its video's key. The last clip is padding."""
    values = torch.tensor(keys).float().view(-1, 1, 1).repeat(1, clips, 1)
    values[:, -1] = -7
    return Masked(values, torch.arange(clips).expand(len(keys), -1) < clips - 1), torch.tensor(keys)


def test_the_bank_offers_other_videos_real_clips_uniformly():
    torch.manual_seed(0)
    bank = MemoryBank(100)
    bank.push(*videos([1, 2, 3, 1]))
    drawn, has_donor = bank.draw(torch.tensor([1, 2]), 3000)
    assert has_donor.all()
    assert [row.unique().tolist() for row in drawn] == [[2, 3], [1, 3]]
    assert (drawn[1] == 1).float().mean() == pytest.approx(2 / 3, abs=0.03)


def test_the_bank_is_bounded_and_forgets_the_oldest():
    bank = MemoryBank(6)
    for keys in ([1, 2, 3, 4, 5], [6], [7]):
        bank.push(*videos(keys))
        assert len(bank.clips) == 6
    assert bank.draw(torch.tensor([0]), 200)[0].unique().tolist() == [6, 7]
