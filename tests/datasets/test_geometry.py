import numpy as np
import pytest
import torch
from PIL import Image

from mmvqa.datasets.transforms import CropFrames, FlipFrames, Patchify, ResizeFrames
from mmvqa.errors import UserError
from mmvqa.structures.patches import whole_frames

CLIPS = np.random.default_rng(0).integers(256, size=(3, 1, 30, 50, 3), dtype=np.uint8)


@pytest.mark.parametrize(("size", "width"), [(12, 20), (45, 75)])
def test_resizing_keeps_the_aspect_and_matches_pillow(size, width):
    resized = ResizeFrames(size)(dict(clips=CLIPS))["clips"]
    assert (resized.shape, resized.dtype) == ((3, 1, size, width, 3), np.uint8)
    expected = Image.fromarray(CLIPS[2, 0]).resize((width, size), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resized[2, 0].astype(int), np.asarray(expected), atol=1)


def test_a_crop_is_central_or_the_same_random_one_for_all_frames():
    np.testing.assert_equal(CropFrames(20)(dict(clips=CLIPS))["clips"], CLIPS[:, :, 5:25, 15:35])
    np.random.seed(0)
    places = np.broadcast_to(np.arange(9).reshape(3, 3, 1), (2, 1, 3, 3, 3))
    crops = np.array([CropFrames(2, random=True)(dict(clips=places))["clips"] for _ in range(40)])
    assert set(crops[:, 0, 0, 0, 0, 0]) == {0, 1, 3, 4}
    np.testing.assert_equal(crops[:, 0], crops[:, 1])
    with pytest.raises(UserError, match="40 pixels out of 50×30"):
        CropFrames(40)(dict(clips=CLIPS))


def test_a_flip_swaps_left_and_right():
    np.testing.assert_equal(
        FlipFrames(1)(dict(clips=CLIPS))["clips"][:, :, :, 0], CLIPS[:, :, :, -1]
    )
    assert FlipFrames(0)(dict(clips=CLIPS))["clips"] is CLIPS


def test_patches_are_bytes_in_a_grid_and_can_be_put_together_again():
    grid = Patchify(10)(dict(clips=CLIPS))["clips"]
    assert (grid.shape, grid.dtype) == ((3, 1, 3, 5, 300), np.uint8)
    np.testing.assert_equal(grid[2, 0, 1, 3], CLIPS[2, 0, 10:20, 30:40].ravel())
    np.testing.assert_equal(whole_frames(torch.from_numpy(grid)).numpy(), CLIPS)
    assert Patchify()(dict(clips=CLIPS))["clips"] is CLIPS


@pytest.mark.parametrize(
    ("clips", "message"),
    [
        (CLIPS, "50×30 pixels into patches of 4"),
        (np.ones((3, 8)), "needs whole frames"),
        (np.ones((3, 1, 4, 4, 48)), "needs whole frames"),
    ],
)
def test_what_cannot_be_cut_into_patches_is_refused(clips, message):
    with pytest.raises(UserError, match=message):
        Patchify(4)(dict(clips=clips))
