import argparse
import copy
import pickle
import shutil

import numpy as np
import pytest
import torch
from transformers import BertModel, ViTConfig, ViTForImageClassification

from mmvqa.datasets.transforms import Patchify
from mmvqa.errors import UserError
from mmvqa.models.backbones import AllInOne, ViT
from mmvqa.models.backbones import weights as loading
from mmvqa.models.backbones.all_in_one import rolling_sources
from mmvqa.models.encoders.pretrained import read_weights
from mmvqa.models.layers.transformer import attend
from mmvqa.registry import MODELS
from mmvqa.structures import Masked
from tests.models.tiny import build
from tests.toy import write_tiny_bert

SIZES = dict(channels=8, num_layers=2, num_heads=2, mlp_ratio=2, image_size=16, patch_size=4)


def make(kind=ViT, **changes):
    return kind(video_channels=[3], text_channels=8, **SIZES | changes).eval()


def scramble(model):
    """Leave no bias at zero and no norm at one, where a mix-up would not show."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    model.eval()
    return model


def frames(count=1):
    return torch.randint(256, (2, count, 1, 16, 16, 3), generator=torch.manual_seed(count)).byte()


def pixels():
    return frames()[:, 0, 0].permute(0, 3, 1, 2) / 127.5 - 1


def fuse(vit, video, weights=None, words=0):
    mask = torch.ones(video.shape[:2], dtype=torch.bool)
    text = Masked(
        torch.randn(2, words, 8, generator=torch.manual_seed(0)), torch.ones(2, words) > 0
    )
    weights = mask.float() if weights is None else weights
    return vit.fuse(Masked(vit.embed_video(video), mask), weights, vit.embed_text(text))


@pytest.fixture
def report(monkeypatch):
    lines = []
    monkeypatch.setattr(loading, "print_log", lambda line, logger: lines.append(line))
    return lines


@pytest.fixture
def hub(tmp_path):
    sizes = dict(hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=16)
    model = scramble(ViTForImageClassification(ViTConfig(image_size=16, patch_size=4, **sizes)))
    model.save_pretrained(tmp_path / "vit")
    return model.vit, str(tmp_path / "vit")


def test_one_frame_and_no_text_gives_hugging_faces_outputs(hub, report):
    theirs, folder = hub
    vit = make(pretrained=folder)
    vit.load_pretrained(None)
    ours, expected = fuse(vit, frames()), theirs(pixels()).last_hidden_state
    torch.testing.assert_close(ours.tokens.values, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(ours.pooled, expected[:, 0], atol=1e-4, rtol=0)
    assert report[0].endswith("Left out: none. New: modalities, frames.")


def test_one_frame_and_no_text_gives_mmpretrains_outputs(tmp_path, report):
    arch = dict(embed_dims=8, num_layers=2, num_heads=2, feedforward_channels=16)
    settings = dict(arch=arch, img_size=16, patch_size=4, out_type="raw")
    theirs = scramble(MODELS.build(dict(type="mmpretrain.VisionTransformer", **settings)))
    weights = theirs.state_dict(prefix="backbone.") | {"head.fc.weight": torch.ones(1)}
    torch.save(dict(state_dict=weights), tmp_path / "vit.pth")
    vit = make(pretrained=str(tmp_path / "vit.pth"), norm_eps=1e-6)
    vit.load_pretrained(None)
    expected = theirs(pixels())[0]
    torch.testing.assert_close(fuse(vit, frames()).tokens.values, expected, atol=1e-4, rtol=0)
    assert "Left out: head.fc." in report[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(num_layers=1), "layers.1.* has no place here"),
        (dict(num_layers=3), "blocks.2.* missing there"),
        (dict(image_size=32), r"patches.places: \[16, 8\] there, \[64, 8\] here"),
        (dict(num_heads=4), "num_heads=2"),
        (dict(patch_size=None), "project_video.weight: missing there"),
        (dict(pretrained="absent.ckpt"), "Cannot load the weights absent.ckpt"),
    ],
)
def test_weights_that_do_not_fit_are_refused_whole(hub, changes, message):
    vit = make(**dict(pretrained=hub[1]) | changes)
    before = copy.deepcopy(vit.state_dict())
    with pytest.raises(UserError, match=message):
        vit.load_pretrained(None)
    torch.testing.assert_close(vit.state_dict(), before)


def all_in_one_file(path):
    """Random weights under the names and shapes that the authors' model saves, for 2 frames."""
    layers = {"transformer.patch_embed.proj": (8, 3, 4, 4), "transformer.norm": (8,)}
    layers |= {"pooler.dense": (8, 8), "itm_score.fc": (2, 8), "text_embeddings.LayerNorm": (8,)}
    block = {"norm1": (8,), "attn.qkv": (24, 8), "attn.proj": (8, 8), "norm2": (8,)}
    block |= {"mlp.fc1": (16, 8), "mlp.fc2": (8, 16)}
    layers |= {f"transformer.blocks.{n}.{k}": v for n in range(2) for k, v in block.items()}
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    for name, rows in dict(cls_token=1, pos_embed=17, temporal_embed=2).items():
        shapes[f"transformer.{name}"] = 1, rows, 8
    for name, rows in dict(word=19, position=40, token_type=2).items():
        shapes[f"text_embeddings.{name}_embeddings.weight"] = rows, 8
    shapes["token_type_embeddings.weight"] = 2, 8
    weights = {name: torch.randn(shape) for name, shape in shapes.items()}
    weights["text_embeddings.position_ids"] = torch.arange(40)
    objects = dict(hyper_parameters=argparse.Namespace(lr=1), callbacks={argparse.Action: {}})
    torch.save(dict(state_dict=weights, **objects), path)
    return weights


def test_all_in_ones_checkpoint_fills_the_backbone_and_the_text_encoder(tmp_path, report):
    saved = all_in_one_file(tmp_path / "base.ckpt")
    text = dict(type="mmvqa.HFEmbeddings", name=write_tiny_bert(tmp_path / "bert"))
    settings = SIZES | dict(max_frames=3, pretrained=str(tmp_path / "base.ckpt"))
    model = build("ERM", "AllInOne", text=text, network=settings)
    model.init_weights()
    vit, words = model.backbone, model.text_encoder.model.embeddings
    assert report[0].endswith("Left out: itm_score.fc. New: none.")
    assert torch.equal(vit.blocks[1].mlp_in.weight, saved["transformer.blocks.1.mlp.fc1.weight"])
    assert torch.equal(vit.frames[:2], saved["transformer.temporal_embed"][0])
    assert not vit.frames[2].any()
    for name in ("word_embeddings.weight", "position_embeddings.weight"):
        assert torch.equal(words.get_parameter(name)[:40], saved[f"text_embeddings.{name}"])
    with pytest.raises(UserError, match=r"text\.embedding\.weight: missing there"):
        build("ERM", "AllInOne", network=settings).init_weights()


def test_code_in_a_foreign_checkpoint_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "ran"))

    torch.save(dict(state_dict=dict(w=torch.ones(1)), extra=Trap()), tmp_path / "trap.ckpt")
    assert list(read_weights(str(tmp_path / "trap.ckpt"))) == ["w"]
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(Trap()))
    assert (tmp_path / "ran").exists()


def test_the_embeddings_are_berts_and_take_40_tokens(tmp_path):
    folder = write_tiny_bert(tmp_path)
    model = build(backbone="ViT", text=dict(type="mmvqa.HFEmbeddings", name=folder))
    model.init_weights()
    encoder = model.text_encoder.eval()
    tokens = encoder.tokenize(["how many cats " * 20], torch.device("cpu"))
    assert tokens.mask.shape == (1, 40)
    expected = BertModel.from_pretrained(folder).embeddings(tokens.values[..., 0])
    torch.testing.assert_close(encoder(tokens).values, expected)
    assert all(".embeddings." in name for name, _ in encoder.named_parameters())


def patches(video, size):
    cut = [Patchify(size)(dict(clips=clips.numpy()))["clips"] for clips in video]
    return torch.from_numpy(np.stack(cut))


@pytest.mark.parametrize("kind", [ViT, AllInOne])
def test_frames_and_their_patches_give_the_same_result(kind):
    vit, video = scramble(make(kind)), frames(3)
    assert torch.equal(*(fuse(vit, clips, words=2).pooled for clips in (video, patches(video, 4))))


def test_fused_attention_equals_the_differentiable_one():
    inputs, weights = torch.randn(3, 2, 5, 8).unbind(), torch.tensor([[1, 0.3, 0, 1, 0.5]] * 2)
    fused = attend(*inputs, weights, heads=2)
    torch.testing.assert_close(attend(*inputs, weights.requires_grad_(), heads=2), fused)


def test_an_eighth_of_the_patches_rolls_in_from_each_real_neighbour():
    sources = rolling_sources(torch.tensor([[1, 1, 0, 1]]) > 0, 196)[0]
    assert np.bincount(sources[0]).tolist() == [148, 24, 0, 24]
    assert sources[[0, 1, 3]][:, [0, 1, 4]].tolist() == [[3, 0, 1], [0, 1, 3], [1, 3, 0]]


@pytest.mark.parametrize("kind", [ViT, AllInOne])
def test_a_frame_of_weight_zero_and_a_padded_frame_have_no_effect(kind):
    vit, video, weights = (
        scramble(make(kind, max_frames=4)),
        frames(3),
        torch.tensor([[1.0, 0, 1]] * 2),
    )
    other = video.clone()
    other[:, 1] = 255 - other[:, 1]
    first, second = (fuse(vit, each, weights, words=2) for each in (video, other))
    assert torch.equal(first.pooled, second.pooled)
    assert torch.equal(first.tokens.zeroed(), second.tokens.zeroed())
    whole = fuse(vit, video, words=2).pooled
    assert not torch.allclose(whole, fuse(vit, other, words=2).pooled)
    assert not torch.allclose(whole, fuse(vit, video.flip(1), words=2).pooled)

    padded = Masked(vit.embed_video(video[:, [0, 0, 1, 2]]), torch.tensor([[1, 0, 1, 1]] * 2) > 0)
    text = Masked(torch.randn(2, 2, 8, generator=torch.manual_seed(0)), torch.ones(2, 2) > 0)
    torch.testing.assert_close(
        vit.fuse(padded, torch.ones(2, 4), vit.embed_text(text)).pooled, whole
    )


@pytest.mark.parametrize(
    ("backbone", "video", "message"),
    [
        (make(), frames(4), "Raise model.backbone.max_frames"),
        (make(image_size=32), frames(), "Give CropFrames that size"),
        (make(), patches(frames(), 8), "Patchify that patch_size"),
        (make(), torch.ones(2, 3, 6), "patch_size=None"),
        (build().backbone, frames(), "reads clip features"),
    ],
)
def test_input_of_the_wrong_shape_is_explained(backbone, video, message):
    with pytest.raises(UserError, match=message):
        fuse(backbone, video)
