"""The selector of igv-sparse, and the experts in shortcuts."""

import math
from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from mmvqa.errors import UserError
from mmvqa.models.heads import ComplementExpert, MatchingHead
from mmvqa.models.losses import MatchingLoss
from mmvqa.structures import Masked
from tests.models.tiny import batch, build


def test_only_the_matching_loss_trains_the_selector():
    model = build("SparseIGV")
    losses = model(**model.data_preprocessor(batch(), True), mode="loss")
    for name in ("loss_answer", "loss_complement", "loss_intervention", "loss_matching"):
        weights = list(model.grounding.parameters())
        found = torch.autograd.grad(losses[name], weights, retain_graph=True, allow_unused=True)
        reached = [gradient is not None for gradient in found]
        assert reached == [name == "loss_matching"] * len(weights)


def test_the_warm_up_shows_the_backbone_no_clip():
    model = build("SparseIGV")
    model.strength, inputs = 0, model.data_preprocessor(batch(), True)["inputs"]
    other = replace(inputs, video=inputs.video.holding(torch.randn_like(inputs.video.values)))
    first, second = model(inputs, mode="loss"), model(other, mode="loss")
    assert first["loss_answer"] == second["loss_answer"]
    assert first["loss_matching"] != second["loss_matching"]
    model.parse_losses(first)[0].backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


@pytest.mark.parametrize("length", [1, 3, 7, 8])
def test_the_evidence_may_have_any_length(length):
    head, directions = MatchingHead(2, 2, pretrained=True).eval(), torch.eye(2)
    clips = Masked(directions[(torch.arange(9) >= length).long()][None], torch.arange(9)[None] < 8)
    selection = head(clips, directions[:1])
    assert selection.weights[0].tolist() == [clip < length for clip in range(9)]
    assert (selection.scores > 0.5).equal(selection.weights > 0)


def test_clip_dropout_keeps_a_selected_clip():
    torch.manual_seed(0)
    head = MatchingHead(2, 2, pretrained=True, clip_dropout=0.9)
    clips = Masked(torch.eye(2)[[0, 0, 1]].expand(500, 3, 2), torch.ones(500, 3) > 0)
    weights = head(clips, torch.eye(2)[[0] * 500]).weights
    assert weights[:, 2].sum() == 0 and weights.sum(1).unique().tolist() == [1, 2]


def test_an_inherited_setting_warns_and_a_mistyped_one_is_refused():
    with pytest.warns(UserWarning, match="does not use tau"):
        MatchingHead(2, 2, tau=1)
    with pytest.raises(TypeError, match="no setting margn"):
        MatchingHead(2, 2, margn=1)


def test_a_rival_with_another_answer_counts_less():
    keys, queries = Masked(torch.zeros(3, 1, 2), torch.ones(3, 1) > 0), torch.zeros(3, 2)
    found = MatchingLoss(other_answers=0.1)(keys, queries, torch.arange(3), torch.tensor([7, 7, 8]))
    assert found.item() == pytest.approx((2 * math.log(2.1) + math.log(1.2)) / 3)


def test_the_complement_expert_gives_the_scene_but_not_the_prior():
    labels = torch.tensor([0] * 15 + [1] * 5 + [0])
    mask = torch.arange(21).unsqueeze(1) < 20  # The last has no complement.
    for informative in (True, False):
        expert = ComplementExpert(1, 2)
        scenes = labels if informative else torch.arange(21) % 5
        complement = Masked(scenes.float().view(-1, 1, 1), mask)
        optimizer = torch.optim.Adam(expert.parameters(), 0.05)
        for _ in range(200):
            guess, loss = expert(complement, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        assert not guess[-1].any() and not guess.requires_grad
        if informative:
            assert guess[:20].argmax(1).equal(labels[:20])
        else:
            assert guess.abs().max() < 0.01


def test_the_complement_expert_changes_training_alone():
    plain = build("SparseIGV")
    model = build("SparseIGV", complement_expert=dict(type="ComplementExpert"))
    model.expert.classifier.weight.data.normal_()
    plain.grounding.training_margin = model.grounding.training_margin = 0.01
    inputs = plain.data_preprocessor(batch())["inputs"]
    assert plain(inputs, mode="loss")["loss_answer"] != model(inputs, mode="loss")["loss_answer"]
    assert plain.eval()(inputs).equal(model.eval()(inputs))
    with pytest.raises(UserError, match="list of answers"):
        build(
            "SparseIGV", head="MultipleChoiceHead", complement_expert=dict(type="ComplementExpert")
        )


def test_a_discount_divides_by_the_guess_in_evaluation_alone():
    plain, model = build("Confounder"), build("Confounder", discount=0.5)
    losses = []
    for one in (plain, model):
        torch.manual_seed(1)
        losses.append(one(**one.data_preprocessor(batch(), True), mode="loss")["loss_answer"])
    assert losses[0] == losses[1]
    inputs = plain.eval().data_preprocessor(batch(), False)["inputs"]
    guess = plain.shortcut_logits(inputs)[0].softmax(-1)
    expected = F.normalize(plain(inputs).softmax(-1) / (guess + 0.1).sqrt(), p=1)
    assert torch.allclose(model.eval()(inputs).softmax(-1), expected, atol=1e-5)
    assert not torch.allclose(plain(inputs).softmax(-1), expected, atol=1e-3)
    with pytest.raises(ValueError, match="own list of answers"):
        build("Confounder", head="MultipleChoiceHead", discount=0.5)


def test_removing_certainty_keeps_the_questions_ranking_of_the_answers():
    model = build("Confounder", expert_weight=1.0, expert_removes="certainty")
    prior = torch.tensor([[0.9, 0.07, 0.03, 0.0]])
    given = model._given(prior.log(), torch.tensor([[True, True, True, False]]))
    left = F.normalize(prior / given.exp(), p=1)  # What the model must learn to fit the prior.
    assert left[0].tolist() == pytest.approx([0.4886, 0.3534, 0.1580, 0], abs=1e-4)
