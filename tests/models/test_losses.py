"""Each loss against a plain loop over its definition, in value and gradient."""

import pytest
import torch

from mmvqa.models.losses import (
    ConsistencyKLLoss,
    MatchingLoss,
    SizeLoss,
    UniformKLLoss,
    cross_entropy,
)
from mmvqa.structures import Masked

MASKS = [None, torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]]).bool()]


def draw(*shape, seed=0):
    return (3 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))).requires_grad_()


def distributions(logits, mask):
    rows = logits if mask is None else [row[real] for row, real in zip(logits, mask, strict=True)]
    return [row.exp() / row.exp().sum() for row in rows]


def kl(p, q, reverse):
    p, q = (q, p) if reverse else (p, q)
    return sum(a * torch.log(a / b) for a, b in zip(p, q, strict=True))


def assert_same(found, expected, *inputs):
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, inputs), torch.autograd.grad(expected, inputs)
    )


@pytest.mark.parametrize("mask", MASKS)
def test_cross_entropy_leaves_out_unknown_answers(mask):
    logits = draw(3, 4)
    p = distributions(logits, mask)
    found = cross_entropy(logits, torch.tensor([3, -100, 1]), mask)
    assert_same(found, -(p[0][3].log() + p[2][1].log()) / 2, logits)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("mask", MASKS)
def test_uniform_kl(mask, reverse):
    logits = draw(3, 4)
    terms = [kl(torch.ones_like(p) / len(p), p, reverse) for p in distributions(logits, mask)]
    assert_same(UniformKLLoss(0.8, reverse)(logits, mask), 0.8 * sum(terms) / 3, logits)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("mask", MASKS)
def test_consistency_kl_counts_only_samples_with_a_donor(mask, reverse):
    causal, intervened = draw(3, 4), draw(3, 4, seed=1)
    p, q = distributions(causal, mask), distributions(intervened, mask)
    found = ConsistencyKLLoss(0.5, reverse)(
        causal, intervened, torch.tensor([0, 1, 1]).bool(), mask
    )
    expected = 0.5 * (kl(p[1], q[1], reverse) + kl(p[2], q[2], reverse)) / 2
    assert_same(found, expected, causal, intervened)


def test_with_nothing_to_count_a_loss_is_zero_and_can_be_differentiated():
    logits, none = draw(3, 4), torch.zeros(3, dtype=torch.bool)
    loss = cross_entropy(logits, torch.full([3], -100)) + ConsistencyKLLoss()(logits, -logits, none)
    assert loss == 0
    assert not torch.autograd.grad(loss, logits)[0].any()


def test_matching_ignores_padding_and_other_copies_of_the_same_video():
    keys, queries, videos = draw(3, 4, 2), draw(3, 2, seed=1), [7, 7, 9]
    terms = []
    for q in range(3):
        likelihood = [(keys[v][MASKS[1][v]] @ queries[q]).exp().mean() for v in range(3)]
        rivals = sum(likelihood[v] for v in range(3) if videos[v] != videos[q])
        terms.append(-torch.log(likelihood[q] / (likelihood[q] + rivals)))
    found = MatchingLoss(2.0)(Masked(keys, MASKS[1]), queries, torch.tensor(videos))
    assert_same(found, 2 * sum(terms) / 3, keys, queries)


def test_size_loss_charges_for_the_share_beyond_the_budget():
    mask = torch.arange(10) < torch.tensor([[10], [2]])
    scores = (0.9 * mask).requires_grad_()
    expected = 3 * (scores[0].sum() / 10 - 0.2 + scores[1].sum() / 2 - 0.5) / 2
    assert expected.item() == pytest.approx(1.65)
    assert_same(SizeLoss()(scores, mask), expected, scores)
    assert SizeLoss()(0.1 * mask, mask) == 0
