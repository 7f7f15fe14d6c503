from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from benchmarks.algorithm_1 import algorithm_1
from mmvqa.compat.cpu import bfloat16_kernels
from mmvqa.models.losses import GCELoss
from mmvqa.models.methods import confounder
from mmvqa.models.methods.pairing import pair_up
from mmvqa.structures import Masked
from tests.models.tiny import ALL_BACKBONES, HEADS, batch, build


def without_dropout(*args, **changes):
    model = build(*args, **changes)
    model.confounders.dropout_rate.fill_(0)
    torch.nn.init.normal_(model.confounders.prior)
    return model


def losses(model, rows=range(4)):
    return model(**model.data_preprocessor(batch(rows)), mode="loss")


@pytest.mark.parametrize("partners", [[2, 3, 0, 1], [3, 1, 2, 0]])
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("backbone", ["HGA", "ViT"])
def test_the_loss_and_its_gradients_equal_algorithm_1(monkeypatch, backbone, head, partners):
    monkeypatch.setattr(confounder, "pair_up", lambda keys: torch.tensor(partners))
    model = without_dropout("Confounder", backbone, head)
    ours = sum(losses(model).values())
    theirs = algorithm_1(model, model.data_preprocessor(batch())["inputs"], torch.tensor(partners))
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(loss, [*model.parameters()]) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("backbone", ALL_BACKBONES)
@pytest.mark.parametrize("method", ["Confounder", "SparseIGVConfounder"])
def test_the_confounder_loss_sends_no_gradient_into_f(method, backbone):
    model = build(method, backbone, expert_weight=1)
    terms = losses(model)
    (terms["loss_text"] + terms["loss_video"]).backward()
    reached = {name.split(".")[0] for name, p in model.named_parameters() if p.grad is not None}
    assert reached == {"confounders", "shortcut_head"}


def test_the_adjustment_sends_no_gradient_into_the_tokens():
    head = build("Confounder").confounders
    tokens = Masked(torch.randn(2, 3, 16, requires_grad=True), torch.ones(2, 3, dtype=torch.bool))
    head(tokens, (1, 2, 1)).square().sum().backward()
    assert tokens.values.grad is None and head.queries.grad.any()


def test_gce_runs_from_cross_entropy_to_the_absolute_error():
    logits, labels = 3 * torch.randn(9, 5, generator=torch.manual_seed(0)), torch.arange(9) % 5
    errors = [
        abs(GCELoss(q)(logits, labels) - F.cross_entropy(logits, labels))
        for q in (0.1, 0.01, 1e-7, 0)
    ]
    assert errors[0] > errors[1] > errors[2] and max(errors[2:]) < 1e-5
    half = torch.zeros(1, 2), torch.tensor([0])
    assert GCELoss(0.7)(*half).item() == pytest.approx((1 - 0.5**0.7) / 0.7)
    assert GCELoss(1)(*half).item() == pytest.approx(0.5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_gce_stays_finite_for_a_confidently_wrong_prediction(dtype):
    logits = torch.tensor([[6e4, -6e4]], dtype=dtype, requires_grad=True)
    loss = GCELoss(0.7)(logits, torch.tensor([1]))
    loss.backward()
    assert loss.item() == pytest.approx(1 / 0.7) and logits.grad.isfinite().all()


@pytest.mark.parametrize("drop", ["query", "element"])
def test_dropout_is_off_in_evaluation(drop):
    model = build("Confounder", confounders=dict(drop=drop))
    inputs = model.data_preprocessor(batch())
    model.confounders.dropout_rate.fill_(0)
    plain = model(**inputs)
    model.confounders.dropout_rate.fill_(0.5)
    assert not torch.allclose(model(**inputs), plain)
    torch.testing.assert_close(model.eval()(**inputs), plain)


def test_dropout_drops_whole_queries_at_its_rate_and_renormalises(monkeypatch):
    head = build("Confounder", confounders=dict(num_queries=16)).confounders
    head.queries.data = torch.eye(16)
    monkeypatch.setattr(head, "encode", lambda tokens: torch.zeros(2 * 500 * 3, 16, 16))
    priors = head(None, (2, 500, 3)).detach()
    assert torch.equal(priors, priors[:1, :, :1].expand_as(priors))
    assert (priors == 0).float().mean().item() == pytest.approx(0.15, abs=0.02)
    torch.testing.assert_close(priors.sum(-1), torch.ones(2, 500, 3))
    head.dropout_rate.fill_(0.999)
    assert head(None, (2, 500, 3)).isfinite().all()


def test_the_training_mean_stands_in_for_each_samples_confounders():
    model = without_dropout("Confounder", confounders=dict(at_test="mean"))
    inputs = model.data_preprocessor(batch())
    by_sample = model(**inputs)  # One step of training, so the mean is this batch's.
    by_mean = model.eval()(**inputs)
    assert not torch.allclose(by_mean, by_sample, atol=1e-3)
    torch.testing.assert_close(by_mean.mean(0), by_sample.mean(0))  # The head is linear.
    assert model.confounders.steps == 1


def test_the_product_of_experts_takes_the_text_guess_as_given(monkeypatch):
    monkeypatch.setattr(confounder, "pair_up", lambda keys: torch.tensor([3, 1, 2, 0]))
    model = without_dropout("Confounder", expert_weight=0.5)
    inputs, swapped = model.data_preprocessor(batch()), batch()
    swapped["inputs"] = [swapped["inputs"][row] for row in (3, 1, 2, 0)]
    guess = model.shortcut_logits(model.data_preprocessor(swapped)["inputs"])[0]
    product = model(**inputs) + 0.5 * guess * torch.tensor([[1], [0], [0], [1]])
    loss = losses(model)["loss_answer"]
    torch.testing.assert_close(loss, F.cross_entropy(product, inputs["inputs"].labels))
    loss.backward()
    assert model.shortcut_head.classifier.weight.grad is None


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12))
def test_partners_are_mutual_have_other_videos_and_are_as_many_as_can_be(videos):
    torch.manual_seed(0)
    keys, rows = torch.tensor(videos), torch.arange(len(videos))
    partners = pair_up(keys)
    assert torch.equal(partners[partners], rows)
    assert torch.equal(keys[partners] != keys, partners != rows)
    most = min(len(videos) // 2, len(videos) - max(Counter(videos).values()))
    assert (partners != rows).sum() == 2 * most


@pytest.mark.parametrize("rows", [[0], [1, 1]])
def test_a_batch_of_one_video_has_no_confounder_loss_but_every_gradient(rows):
    model = build("Confounder")
    terms = losses(model, rows)
    assert terms["loss_text"] == terms["loss_video"] == 0
    sum(terms.values()).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())  # As DDP needs.


@pytest.mark.parametrize(
    "changes",
    [
        dict(state="mean"),
        dict(guess_from="max"),
        dict(partners="any"),
        dict(confounders=dict(self_attention=True)),
    ],
)
def test_each_reading_of_the_paper_is_an_option(changes):
    plain, changed = (
        sum(losses(without_dropout("Confounder", "ViT", **each), [0, 0, 0, 1]).values())
        for each in ({}, changes)
    )
    assert changed.isfinite() and changed != plain


def test_the_answer_can_be_kept_from_training_the_encoder_and_the_prior():
    model = build("Confounder", confounders=dict(answer_trains_encoder=False, learn_prior=False))
    losses(model)["loss_answer"].backward()
    head = model.confounders
    assert [name for name, p in head.named_parameters() if p.grad is not None] == ["queries"]


def test_checkpointing_changes_no_gradient():
    def gradients(with_cp):
        settings = dict(with_cp=with_cp)
        model = build(
            "SparseIGVConfounder", "ViT", network=settings | dict(dropout=0.1), confounders=settings
        )
        return torch.autograd.grad(model.parse_losses(losses(model))[0], [*model.parameters()])

    torch.testing.assert_close(gradients(True), gradients(False))


@pytest.mark.parametrize("backbone", ALL_BACKBONES)
def test_every_weight_learns_in_mixed_precision(backbone):
    """Autocast in torch 2.9 reuses a weight's cast from a pass that had no graph."""
    model = build("Confounder", backbone)
    with bfloat16_kernels(), torch.autocast("cpu", dtype=torch.bfloat16):
        loss = sum(losses(model).values())
    loss.backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []
