import copy

import pytest
import torch
from torch.nn import functional as F
from transformers import BertConfig, BertModel

from mmvqa.errors import UserError
from mmvqa.models.backbones import VIOLET
from mmvqa.models.backbones import weights as loading
from mmvqa.registry import MODELS
from mmvqa.structures import Masked
from mmvqa.testing import check_backbone, tiny_batch, tiny_model
from mmvqa.testing.tiny import METHODS, tiny_config, tiny_video
from tests.toy import write_tiny_bert

pytest.importorskip("mmaction")

SWIN = dict(swin_depths=[1, 1], swin_heads=[1, 2], image_size=16, clip_len=2, max_frames=12)
SIZES = dict(channels=8, num_layers=1, num_heads=2, dropout=0.0, drop_path=0.0, **SWIN)
CLIP = 2, 16, 16


def scrambled(model):
    """Leave no bias at zero and no norm at one, where a mix-up would not show."""
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return model


def swin():
    arch = dict(embed_dims=4, depths=[1, 1], num_heads=[1, 2])
    settings = dict(type="mmaction.SwinTransformer3D", arch=arch, out_indices=[1], drop_path_rate=0)
    return scrambled(MODELS.build(settings))


def model_for(bert, **changes):
    text = dict(type="mmvqa.HFEmbeddings", name=bert)
    backbone = dict(type="mmvqa.VIOLET", **SIZES | changes)
    return MODELS.build(tiny_config("ERM", backbone, "OpenEndedHead", text)).eval()


@pytest.fixture
def report(monkeypatch):
    lines = []
    monkeypatch.setattr(loading, "print_log", lambda line, logger: lines.append(line))
    return lines


@pytest.fixture
def bert(tmp_path):
    folder = write_tiny_bert(tmp_path / "bert")
    model = scrambled(BertModel(BertConfig.from_pretrained(folder, intermediate_size=32)))
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def released(bert, tmp_path):
    """Random parts, and a file of them under the names and shapes that the authors' model saves."""
    text, video = BertModel.from_pretrained(bert), swin()
    weights = video.state_dict(prefix="enc_img.swin.")
    weights = {key.replace("swin.norm1.", "swin.norm."): value for key, value in weights.items()}
    weights |= text.encoder.state_dict(prefix="trsfr.")
    weights |= text.embeddings.state_dict(prefix="enc_txt.emb_txt.")
    weights["enc_txt.emb_txt.position_ids"] = torch.arange(512)[None]
    shapes = {"emb_cls": (1, 1, 1, 8), "emb_pos": (1, 1, 10, 8), "emb_len": (1, 6, 1, 8)}
    shapes |= {"norm.weight": (8,), "norm.bias": (8,)}
    weights |= {f"enc_img.{name}": torch.randn(shape) for name, shape in shapes.items()}
    torch.save(weights | {"fc.1.weight": torch.ones(16, 8)}, tmp_path / "violet.pt")
    return str(tmp_path / "violet.pt"), weights, text, video


@pytest.mark.parametrize("method", METHODS)
def test_it_keeps_the_contract_and_fits(method):
    small = dict(channels=16, swin_depths=[1], swin_heads=[2], image_size=4)
    check_backbone(dict(type="mmvqa.VIOLET", **SIZES | small), [method], frame_size=(2, 4, 4))


def test_a_released_checkpoint_computes_what_its_parts_do(bert, released, report):
    file, saved, text, video = released
    model = model_for(bert, pretrained=file, pretrained_bert="not/read")
    model.init_weights()
    assert report == [f"Loaded {file}. Left out: fc.1. New: none."]
    assert not model.backbone.frames[6:].any()
    data = tiny_batch([0]) | {"inputs": [clips := tiny_video(1, 0, CLIP)]}
    batch = model.data_preprocessor(data)["inputs"]
    embedded = model.embed(batch)
    fused = model.fuse(embedded.clips, torch.ones(1, 1), embedded.text)

    # The authors' form: one blank frame at the end, and a stride of 1 in time.
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    pixels = F.pad(((clips / 255 - mean) / std).permute(0, 4, 1, 2, 3), (0, 0, 0, 0, 0, 1))
    video.patch_embed.proj.stride, video.patch_embed.patch_size = (1, 4, 4), (1, 4, 4)
    patches = video(pixels)[0].flatten(2).permute(1, 2, 0)
    frames = [
        torch.cat([saved["enc_img.emb_cls"][0, 0], patches[time]])
        + saved["enc_img.emb_pos"][0, 0, :5]
        + saved["enc_img.emb_len"][0, time]
        for time in range(2)
    ]
    seen = F.layer_norm(
        torch.cat(frames), [8], saved["enc_img.norm.weight"], saved["enc_img.norm.bias"]
    )
    words = text.embeddings(batch.question.values[..., 0])
    expected = text.encoder(torch.cat([seen[None], words], 1)).last_hidden_state
    torch.testing.assert_close(fused.tokens.values, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(fused.pooled, expected[:, 10], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("changes", "dropped", "message"),
    [
        (dict(num_layers=2), None, "blocks.1.* missing there"),
        (dict(num_layers=0), None, "trsfr.layer.0.* has no place here"),
        (dict(swin_heads=[2, 2]), None, r"bias_table: \[2535, 1\] there, \[2535, 2\] here"),
        (dict(image_size=32), None, r"places: \[10, 8\] there, \[17, 8\] here"),
        ({}, "trsfr.layer.0.attention.self.key.bias", "blocks.0.qkv.bias: missing there"),
        ({}, "enc_txt.emb_txt.LayerNorm.bias", "LayerNorm.bias: missing there"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_whole(bert, released, changes, dropped, message):
    file, saved, *_ = released
    torch.save({key: value for key, value in saved.items() if key != dropped}, file)
    model = model_for(bert, pretrained=file, **changes)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(UserError, match=message):
        model.backbone.load_pretrained(model.text_encoder)
    torch.testing.assert_close(model.state_dict(), before)


def test_it_starts_from_a_bert_and_the_swin_of_a_recognizer(bert, tmp_path, report):
    video, file = swin(), str(tmp_path / "swin.pth")
    weights = video.state_dict(prefix="backbone.") | {"cls_head.fc_cls.bias": torch.ones(4)}
    torch.save(dict(state_dict=weights), file)
    violet = VIOLET([3], 8, **SIZES, pretrained_bert=bert, pretrained_swin=file).eval()
    violet.load_pretrained(None)
    assert report[1].endswith("Left out: cls_head.fc_cls. New: none.")
    torch.testing.assert_close(violet.swin.state_dict(), video.state_dict())
    tokens = torch.randn(2, 3, 8)
    expected = BertModel.from_pretrained(bert).encoder(tokens).last_hidden_state
    torch.testing.assert_close(violet.blocks[0](tokens, torch.ones(2, 3)), expected)
    with pytest.raises(UserError, match="num_heads=2"):
        VIOLET([3], 8, **SIZES | dict(num_heads=4), pretrained_bert=bert).load_pretrained(None)


def test_checkpointing_changes_no_gradient_even_in_a_copy():
    gradients = []
    for with_cp in (False, True):
        torch.manual_seed(0)
        settings = dict(type="mmvqa.VIOLET", **SIZES | dict(dropout=0.1, with_cp=with_cp))
        model = copy.deepcopy(tiny_model("IGV", settings, frame_size=CLIP))
        data = model.data_preprocessor(tiny_batch(frame_size=CLIP))
        model.parse_losses(model(**data, mode="loss"))[0].backward()
        gradients.append([weight.grad for weight in model.parameters()])
    torch.testing.assert_close(*gradients)


def test_wrong_sizes_are_explained():
    violet, text = VIOLET([3], 8, **SIZES), Masked(torch.ones(1, 1, 8), torch.ones(1, 1) > 0)
    with pytest.raises(UserError, match="clips of 2 frames of 16×16 pixels"):
        violet.embed_video(tiny_video(2, 0, 16)[None])
    clips = Masked(violet.embed_video(tiny_video(7, 0, CLIP)[None]), torch.ones(1, 7) > 0)
    with pytest.raises(UserError, match=r"Raise model\.backbone\.max_frames"):
        violet.fuse(clips, torch.ones(1, 7), text)
    with pytest.raises(ValueError, match="multiple of 8, not 20"):
        VIOLET([3], 8, **SIZES | dict(image_size=20))
    with pytest.raises(ValueError, match="must divide the stages' widths, 4, 8"):
        VIOLET([3], 8, **SIZES | dict(swin_heads=[3, 2]))
