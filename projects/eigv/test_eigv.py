import math
from typing import Any

import pytest
import torch

from mmvqa.errors import UserError
from mmvqa.structures import Masked
from mmvqa.testing import check_method, tiny_batch, tiny_model
from projects.eigv import method
from projects.eigv.disruptor import info_nce, other_questions, replace_clips
from projects.eigv.intervener import Mix

CONFIG = dict(
    type="mmvqa.EIGV", grounding=dict(type="mmvqa.GroundingHead", hidden_channels=4), negatives=2
)
MIX = Mix(torch.tensor([2, 0, 3, 1]), causal=torch.tensor(0.8), environment=torch.tensor(0.3))


def sequences(*shape: int) -> Masked:
    """Four of lengths 2, 3, 4 and 1, padded with NaN."""
    mask = torch.arange(4) < torch.tensor([[2], [3], [4], [1]])
    values = torch.randn(4, 4, *shape)
    values[~mask] = torch.nan
    return Masked(values, mask)


def test_it_keeps_the_rules_and_fits_every_task() -> None:
    check_method(CONFIG, backbones=["GCNBlock"])


def test_the_intervener_against_a_plain_loop() -> None:
    clips, words, scene = sequences(2, 3), sequences(3), torch.rand(4, 4).round()
    video, question = MIX.videos(clips, scene), MIX.questions(words)
    assert video.mask.equal(clips.mask) and question.mask.equal(words.mask)
    for i, k in clips.mask.nonzero().tolist():
        clip, word = (0.8 if scene[i, k] else 0.3) * clips.values[i, k], 0.8 * words.values[i, k]
        if clips.mask[j := MIX.partner[i], k]:
            clip += (0.2 if scene[j, k] else 0.7) * clips.values[j, k]
            word += 0.2 * words.values[j, k]
        torch.testing.assert_close(video.values[i, k], clip)
        torch.testing.assert_close(question.values[i, k], word)


def test_the_shares_have_their_distributions() -> None:
    torch.manual_seed(0)
    mixes = [Mix.draw(4, 0.5, torch.device("cpu")) for _ in range(1000)]
    # Beta(1/2, 1/2) is the arcsine law, and the mean of its larger side is 1/2 + 1/pi.
    assert sum(mix.causal for mix in mixes) / 1000 == pytest.approx(0.5 + 1 / math.pi, abs=0.02)
    assert sum(mix.environment < 0.25 for mix in mixes) / 1000 == pytest.approx(0.25, abs=0.04)


def test_the_disruptor_draws_every_real_clip_of_a_stranger_and_nothing_else() -> None:
    torch.manual_seed(0)
    strangers = MIX.strangers(torch.tensor([7, 7, 8, 9]))  # The first two share a video.
    assert [row.nonzero().flatten().tolist() for row in strangers] == [[3], [2, 3], [0, 1], [2]]
    donors = Masked(torch.arange(16.0).view(4, 4, 1, 1), sequences().mask)
    video = Masked(torch.full((4, 200, 1, 1), -1.0), torch.ones(4, 200, dtype=torch.bool))
    replaced = (torch.arange(200) > 0).float().expand(4, -1)
    result = replace_clips(video, replaced, donors, strangers).values.flatten(1)
    assert result[:, 0].tolist() == [-1] * 4
    drawn = [{12}, {8, 9, 10, 11, 12}, {0, 1, 4, 5, 6}, {8, 9, 10, 11}]
    assert [set(row.tolist()) for row in result[:, 1:]] == drawn
    firsts = other_questions(donors, strangers, 50).values[:, 0].view(4, 50)
    assert [set(row.tolist()) for row in firsts] == [{12}, {8, 12}, {0, 4}, {8}]


def test_info_nce_by_hand() -> None:
    states = torch.tensor([[[2.0, 0], [3, 4], [0, 5], [-1, 0]], [[1, 0], [0, 1], [1, 0], [1, 0]]])
    expected = -math.log(math.exp(1.2) / (math.exp(1.2) + 1 + math.exp(-2)))
    assert info_nce(states, torch.tensor([True, False]), 0.5) == pytest.approx(expected)
    assert info_nce(states, torch.tensor([False, False]), 0.5) == 0


@pytest.mark.parametrize("head", ["OpenEndedHead", "MultipleChoiceHead"])
def test_the_loss_against_one_fusion_at_a_time(head: str, monkeypatch: pytest.MonkeyPatch) -> None:
    torch.manual_seed(0)
    # In eval mode the selections repeat. Each sample has one donor, and a replacement adds 1.
    model: Any = tiny_model(CONFIG | {"contrast_weight": 0.5}, "HGA", head).eval()
    donors = [3, 2, 1, 0]
    monkeypatch.setattr(Mix, "draw", lambda *arguments: MIX)
    monkeypatch.setattr(Mix, "strangers", lambda *arguments: torch.eye(4, dtype=torch.bool)[donors])
    monkeypatch.setattr(
        method,
        "replace_clips",
        lambda v, where, *rest: Masked(v.values + where[:, :, None, None], v.mask),
    )
    batch = model.data_preprocessor(tiny_batch())["inputs"]
    embedded, asked = model.embed(batch), model.embed_text(batch.question)
    video = MIX.videos(embedded.clips, model.grounding(embedded.clips, asked).weights)
    question = MIX.questions(asked)
    scene = model.grounding(video, question).weights[:, :, None, None]

    def state(i: int, text: Masked, row: int, change: Any = 0) -> torch.Tensor:
        clips = Masked((video.values + change)[[i]], video.mask[[i]])
        words = Masked(text.values[[row]], text.mask[[row]])
        return model.backbone.fuse(clips, clips.mask.float(), words).pooled

    answer = contrast = torch.zeros(())
    for i, j in enumerate(MIX.partner.tolist()):
        label, other = int(batch.labels[i]), int(batch.labels[j])
        states = [state(i, question, i)]
        if batch.options is not None:
            counts = batch.answer_mask.sum(1).tolist()
            states = [state(i, embedded.text, 4 * n + o) for n in (i, j) for o in range(counts[n])]
            other += counts[i]
        log_p = model.head(torch.stack(states, 1))[0].log_softmax(0)
        answer = answer - (0.8 * log_p[label] + 0.2 * log_p[other]) / 4

        rivals = [state(i, question, i, 1 - scene)]
        rivals += [state(i, question, i, scene), state(i, question, donors[i])] * 2
        anchor = model.project(state(i, question, i))
        odds = [(torch.cosine_similarity(anchor, model.project(r))[0] / 0.1).exp() for r in rivals]
        contrast = contrast - (odds[0] / sum(odds)).log() / 4

    losses = model(batch, mode="loss")
    torch.testing.assert_close(losses["loss_answer"], answer, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(losses["loss_contrast"], 0.5 * contrast, atol=1e-4, rtol=1e-4)


def test_it_answers_from_the_whole_video_and_reports_a_span() -> None:
    eigv, erm = tiny_model(CONFIG).eval(), tiny_model("ERM").eval()
    erm.load_state_dict({name: eigv.state_dict()[name] for name in erm.state_dict()})
    for ours, plain in zip(eigv.test_step(tiny_batch()), erm.test_step(tiny_batch()), strict=True):
        assert ours.prediction.top == plain.prediction.top
        assert ours.prediction.span is not None


@pytest.mark.parametrize("head", ["OpenEndedHead", "MultipleChoiceHead"])
def test_the_loss_never_reads_a_value_from_the_device(head: str) -> None:
    model = tiny_model(CONFIG, "ViT", head).to("meta")  # Its tensors have no values to read.
    assert model(**model.data_preprocessor(tiny_batch()), mode="loss")["loss_contrast"].is_meta


def test_bad_settings_are_refused() -> None:
    with pytest.raises(UserError, match=r"model\.negatives must be above 0"):
        tiny_model(CONFIG | {"negatives": 0})
