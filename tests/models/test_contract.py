"""What every method, backbone and task must do together."""

import pytest

from mmvqa.testing import check_backbone, check_method
from mmvqa.testing.checks import check_fit
from mmvqa.testing.tiny import METHODS
from tests.models.tiny import ALL_BACKBONES, ALL_METHODS, BUDGETED, HEADS


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("backbone", ALL_BACKBONES)
@pytest.mark.parametrize("method", ALL_METHODS)
def test_fits_a_batch_trains_every_parameter_and_ignores_padding(method, backbone, head):
    check_fit(method, backbone, head)


@pytest.mark.parametrize("backbone", ALL_BACKBONES)
def test_a_backbone_keeps_the_contract(backbone):
    check_backbone(backbone, methods=())


@pytest.mark.parametrize("method", ALL_METHODS)
def test_a_method_keeps_the_rules(method):
    check_method(method, backbones=())


def test_igv_sparse_keeps_the_rules_with_a_budgeted_head():
    check_method(METHODS["SparseIGV"] | BUDGETED | dict(type="SparseIGV"), ["GCNBlock"])


def test_a_backbone_keeps_the_contract_on_pixels():
    sizes = dict(channels=8, num_layers=1, num_heads=2, image_size=4, patch_size=2, max_frames=6)
    check_backbone(dict(type="mmvqa.ViT", **sizes), methods=["ERM", "SparseIGV"], frame_size=4)
