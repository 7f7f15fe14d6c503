from collections import Counter

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from mmvqa.errors import UserError
from mmvqa.structures import Masked
from mmvqa.testing import check_backbone, tiny_batch, tiny_model
from projects.hcrn import HCRN
from projects.hcrn.backbone import pool_clips
from projects.hcrn.relations import RelationUnit, spread_subsets

SIZES = dict(hidden_channels=8, segments=6, frames=4, dropout=0.0, question_dropout=0.0)
TINY = dict(type="mmvqa.HCRN", **SIZES)


@pytest.fixture(autouse=True)
def _seeded() -> None:
    torch.manual_seed(0)


def test_it_keeps_the_contract_and_fits_under_every_method() -> None:
    check_backbone(TINY)


@pytest.mark.parametrize("bins", [2, 3, 5, 16])
def test_clips_are_pooled_as_torch_pools_them(bins: int) -> None:
    values, mask = torch.randn(1, 7, 3), torch.tensor([[1, 0, 1, 1, 1, 0, 1]]) > 0
    means, presence = pool_clips(values, torch.ones(1, 7), mask, bins)
    torch.testing.assert_close(means[0], F.adaptive_avg_pool1d(values[mask].T, bins).T)
    assert presence.tolist() == [[1] * bins]


def test_a_bin_is_the_mean_of_the_clips_that_are_kept() -> None:
    weights = torch.tensor([[1.0, 0, 1, 0, 0, 0]])
    means, presence = pool_clips(torch.arange(2.0, 8).view(1, 6, 1), weights, weights >= 0, 2)
    assert (means.flatten().tolist(), presence.tolist()) == ([3, 0], [[1, 0]])


def test_evaluation_spreads_its_subsets_and_training_draws_them_uniformly() -> None:
    assert spread_subsets(5).long().tolist() == [[1, 1, 0, 1, 1], [1, 0, 1, 0, 1], [0, 1, 0, 1, 0]]
    assert spread_subsets(2).tolist() == [[True, True]]
    drawn = RelationUnit(2, 4, gated=False).draw(600)
    assert drawn.sum(2).unique(dim=0).tolist() == [[3, 2]]
    pairs = Counter(map(tuple, drawn[:, 1].tolist()))
    assert len(pairs) == 6 and min(pairs.values()) > 70


@pytest.mark.parametrize("gated", [False, True])
def test_a_unit_against_a_loop_over_subsets(gated: bool) -> None:
    unit, objects, condition = RelationUnit(3, 5, gated).eval(), torch.randn(5, 3), torch.randn(3)
    nn.init.normal_(unit.bias)
    relations = unit(objects.view(1, 1, 5, 1, 3), condition.view(1, 1, 3)).view(3, 3)
    for number, members in enumerate(([0, 1, 3, 4], [0, 2, 4], [1, 3])):
        layer = torch.cat([unit.from_objects[number], unit.from_condition[number]], 1)
        mixed = layer @ torch.cat([objects[members].mean(0), condition]) + unit.bias[number]
        expected = F.elu(mixed[:3]) * (mixed[3:].sigmoid() if gated else 1)
        torch.testing.assert_close(relations[number], expected)


def test_the_whole_videos_motion_is_an_lstms_last_state() -> None:
    net, lstm, video = HCRN([3, 5], 4, **SIZES), nn.LSTM(5, 8, bias=False), torch.randn(1, 6, 8)
    weights = dict(weight_ih_l0=net.project_video["gates"].weight, weight_hh_l0=net.recall.weight)
    lstm.load_state_dict(weights)
    ours = net._whole_motion(net.embed_video(video)[:, :, 0, 16:])
    torch.testing.assert_close(ours[0], lstm(video[0, :, 3:])[0][-1])


def test_the_papers_hierarchy_ends_in_48_relations() -> None:
    net, mask = HCRN([3], 4, hidden_channels=4).eval(), torch.ones(1, 2) > 0
    clips = Masked(net.embed_video(torch.randn(1, 2, 3)), mask)
    fused = net.fuse(clips, mask.float(), net.embed_text(Masked(torch.randn(1, 2, 4), mask)))
    assert fused.tokens.mask.sum() == (16 - 4) * (8 - 4) + 2


def test_a_batch_of_one_question_trains() -> None:
    model = tiny_model(backbone=TINY).train()
    model(**model.data_preprocessor(tiny_batch([0])), mode="loss")["loss_answer"].backward()
    assert model.backbone.out.weight.grad.any()


@pytest.mark.parametrize("wrong", [dict(segments=3), dict(frames=3), dict(hidden_channels=7)])
def test_bad_settings_are_refused(wrong: dict[str, int]) -> None:
    with pytest.raises(UserError, match="at least 4 segments of 4 frames, and an even width"):
        HCRN([3], 4, **wrong)
