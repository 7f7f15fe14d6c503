import pytest
import torch

from mmvqa.errors import UserError
from mmvqa.io import Record
from tests.models.tiny import batch, build


def test_features_are_rooted_and_centred_and_noisy_only_in_training():
    preprocessor = build().data_preprocessor
    preprocessor.root_features, preprocessor.video_noise = True, 0.5
    data = batch([0, 1])
    data["inputs"] = [torch.tensor([[4.0, -1, 25]]), torch.tensor([[0.0, 0, 9], [1, 1, 1]])]
    clean = preprocessor(data)["inputs"].video
    assert clean.values[clean.mask].tolist() == [[0, -3, 3], [-1, -1, 2], [0, 0, 0]]
    assert data["inputs"][0].tolist() == [[4, -1, 25]]

    shift = preprocessor(data, training=True)["inputs"].video.values - clean.values
    along = shift[clean.mask] / torch.tensor([0.5, -2.5, 2])  # The two videos' difference.
    assert along.all()
    torch.testing.assert_close(along, along[:, :1].expand(3, 3))


def test_an_answer_outside_the_vocabulary_has_no_label():
    records = [Record("a", "v", "q", " 10"), Record("b", "v", "q", "99"), Record("c", "v", "q")]
    labels = build().data_preprocessor(batch(range(3), records))["inputs"].labels
    assert labels.tolist() == [1, -100, -100]


def test_a_multiple_choice_model_needs_options():
    with pytest.raises(UserError, match="'a' has no options"):
        build(head="MultipleChoiceHead").test_step(batch([0], [Record("a", "v", "q")]))


def test_clip_dropout_keeps_some_real_clip_of_every_video():
    preprocessor = build().data_preprocessor
    preprocessor.clip_dropout = 0.75
    real = preprocessor(batch())["inputs"].video.mask
    assert real.sum(1).tolist() == [3, 4, 5, 6]
    kept = torch.stack([preprocessor(batch(), True)["inputs"].video.mask for _ in range(300)])
    assert kept.any(2).all() and not (kept & ~real).any()
    assert kept[:, 3].sum(1).float().mean() == pytest.approx(6 * 0.25 + 0.75**6, abs=0.2)


def test_a_blind_model_gets_zeros_and_leaves_the_samples_alone():
    data = batch()
    preprocessor = build().data_preprocessor
    preprocessor.blind = True
    inputs = preprocessor(data)["inputs"]
    assert not inputs.video.values.any() and all(clips.any() for clips in data["inputs"])
