"""Tiny pretrained models under each method, and batches and configs for them."""

from dataclasses import replace

import torch

from mmvqa import apis
from mmvqa.registry import MODELS
from mmvqa.structures import VQADataSample
from mmvqa.testing.tiny import METHODS, RECORDS, config_of

FAMILIES = {"blip": ("TunedBLIP", 17 * 16), "smolvlm": ("TunedChat", 4 * 16)}
CHATS = ["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "internvl", "llava_onevision", "llava"]
SIZE = (32, 16)
OPTIONS = [("a", "b"), ("cab", "b", "ab"), ("a", "b", "cab", "ab"), ("ab", "cab")]
CHOICES = [
    replace(record, options=options, answer=options[record.answer_index])
    for record, options in zip(RECORDS, OPTIONS, strict=True)
]
OPEN = [replace(record, options=None, answer_index=None) for record in CHOICES]
SMOOTH = 0.25  # Weights of this deviation give gradients that can be followed.
SHORT_PROMPTS = dict(prompt="{question}", choice_prompt="{question}")


def tuned_model(tiny, family, method="ERM", choice=False, std=None, **settings):
    kind, width = FAMILIES[family]
    backbone = dict(type=f"mmvqa.{kind}", name=tiny(family, std), max_new_tokens=6)
    config = config_of(method, METHODS) | dict(
        backbone=backbone | (SHORT_PROMPTS if family == "smolvlm" else {}),
        head=dict(type="mmvqa.ReplyChoiceHead" if choice else "mmvqa.ReplyHead"),
        video_channels=[width],
    )
    torch.manual_seed(0)
    return MODELS.build(config | settings)


def tuned_batch(family, records, rows=range(4)):
    """Record i gets a video of 1 + i clips."""
    videos = [
        torch.randn(1 + i, FAMILIES[family][1], generator=torch.Generator().manual_seed(i)).half()
        for i in rows
    ]
    samples = [VQADataSample(record=records[i], clip_times=None) for i in rows]
    return {"inputs": videos, "data_samples": samples}


def tuning_config(tiny, name, root, work_dir, epochs=1, options=(), family=None):
    cfg = apis.load_config(name, data_root=root, work_dir=work_dir, epochs=epochs)
    cfg.model.backbone.update(name=tiny(family or name.split("_")[1]), max_new_tokens=8)
    if family in CHATS:
        cfg.model.backbone.frame_size = SIZE
    if "matcher" in cfg.model:
        cfg.model.matcher.name = tiny("siglip")
    cfg.default_hooks.pop("evidence")
    settings = {"train_dataloader.batch_size": 5, "features.num_clips": 2, "randomness.seed": 0}
    cfg.merge_from_dict(settings | dict(options))
    return cfg


def consistent(tiny, intervention="mmvqa.RotateOptions", choice="letter", **settings):
    backbone = dict(type="mmvqa.TunedChat", name=tiny("smolvlm", SMOOTH), choice=choice)
    torch.manual_seed(0)
    return MODELS.build(
        dict(
            type="mmvqa.Consistency",
            backbone=backbone | dict(prompt="{question}", choice_prompt="{question}"),
            head=dict(type="mmvqa.ReplyHead"),
            video_channels=[FAMILIES["smolvlm"][1]],
            intervention=dict(type=intervention),
            consistency_loss=dict(type="mmvqa.ConsistencyKLLoss"),
            **settings,
        )
    )


def losses(model, records, rows=range(4)):
    return model(
        **model.data_preprocessor(tuned_batch("smolvlm", records, rows), True), mode="loss"
    )
