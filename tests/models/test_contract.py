"""What every method, backbone and task must do together."""

import pytest
import torch

from mmvqa.structures import Masked
from tests.models.tiny import ALL_BACKBONES, ALL_METHODS, HEADS, RECORDS, batch, build


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("backbone", ALL_BACKBONES)
@pytest.mark.parametrize("method", ALL_METHODS)
def test_fits_a_batch_trains_every_parameter_and_ignores_padding(method, backbone, head):
    model = build(method, backbone, head)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    inputs, answers = model.data_preprocessor(batch()), [record.answer for record in RECORDS]
    idle = dict(model.named_parameters())
    for step in range(150):
        optimizer.zero_grad()
        model.parse_losses(model.train()(**inputs, mode="loss"))[0].backward()
        optimizer.step()
        idle = {name: p for name, p in idle.items() if not p.grad.any()}
        if step % 5 == 4:
            together = [sample.prediction for sample in model.eval().test_step(batch())]
            if [p.prediction for p in together] == answers:
                break
    assert [p.prediction for p in together] == answers
    assert list(idle) == []

    for row, padded in enumerate(together):
        alone = model.test_step(batch([row]))[0].prediction
        assert (alone.prediction, alone.span) == (padded.prediction, padded.span)
        assert alone.confidence == pytest.approx(padded.confidence, abs=1e-5)
        assert alone.clip_scores == pytest.approx(padded.clip_scores, abs=1e-5)


@pytest.fixture(params=ALL_BACKBONES)
def backbone(request):
    return build(backbone=request.param).backbone.eval()


def fuse(backbone, video, weights, clip_mask=None, text_mask=None, words=None):
    words = torch.linspace(-1, 1, 24).view(1, 3, 8) if words is None else words
    clip_mask = torch.ones(weights.shape, dtype=torch.bool) if clip_mask is None else clip_mask
    text_mask = torch.ones(1, 3, dtype=torch.bool) if text_mask is None else text_mask
    text = backbone.embed_text(Masked(words, text_mask))
    return backbone.fuse(Masked(backbone.embed_video(video), clip_mask), weights, text)


def test_clips_are_embedded_alone(backbone):
    video = torch.randn(1, 4, 6)
    embedded = backbone.embed_video(video)
    assert embedded.shape == (1, 4, backbone.tokens_per_clip, backbone.clip_channels)
    torch.testing.assert_close(backbone.embed_video(video[:, [2, 0]]), embedded[:, [2, 0]])


def test_the_content_of_a_clip_of_weight_zero_has_no_effect(backbone):
    video, weights = torch.randn(1, 4, 6), torch.tensor([[1.0, 0, 1, 0]])
    other = torch.where(weights[..., None] > 0, video, 100 * torch.randn(1, 4, 6))
    first, second = fuse(backbone, video, weights), fuse(backbone, other, weights)
    assert torch.equal(first.pooled, second.pooled)
    assert torch.equal(first.tokens.zeroed(), second.tokens.zeroed())
    assert not torch.allclose(first.pooled, fuse(backbone, other, torch.ones(1, 4)).pooled)


def test_padding_has_no_effect_wherever_it_stands_and_whatever_it_holds(backbone):
    video, words = torch.randn(1, 2, 6), torch.randn(1, 3, 8)
    clip_mask, text_mask = torch.tensor([[0, 1, 0, 1, 0]]) > 0, torch.tensor([[1, 0, 1, 1, 0]]) > 0
    long_video, long_words = torch.full((1, 5, 6), torch.nan), torch.full((1, 5, 8), torch.nan)
    long_video[clip_mask], long_words[text_mask] = video[0], words[0]
    padded = fuse(backbone, long_video, torch.ones(1, 5), clip_mask, text_mask, long_words)
    plain = fuse(backbone, video, torch.ones(1, 2), words=words)
    torch.testing.assert_close(padded.pooled, plain.pooled)


@pytest.mark.parametrize("values", [[1.0, 0, 1, 0], [0.0, 0, 0, 0]])
def test_every_weight_gets_a_finite_gradient(backbone, values):
    weights = torch.tensor([values], requires_grad=True)
    pooled = fuse(backbone, torch.randn(1, 4, 6), weights).pooled
    (gradient,) = torch.autograd.grad(pooled[0, 0], weights)
    assert pooled.isfinite().all() and gradient.isfinite().all() and gradient.all()
