"""The checks that an author runs."""

from collections.abc import Sequence
from itertools import product

import torch

from mmvqa.models.pretrained import Reader
from mmvqa.registry import MODELS, building
from mmvqa.testing import backbone_rules, method_rules, reader_rules
from mmvqa.testing.fitting import check_fit
from mmvqa.testing.tiny import (
    BACKBONES,
    HEADS,
    METHODS,
    FrameSize,
    Part,
    config_of,
    tiny_model,
    tiny_video,
)
from mmvqa.testing.verdict import checking, require


def check_backbone(
    config: Part, methods: Sequence[Part] = tuple(METHODS), frame_size: FrameSize = None
) -> None:
    """Check a backbone's contract, and that it fits a tiny batch under each method and task.

    Args:
        config: The backbone's config, less the two widths that come from the data. Make it small,
            and turn dropout off. Videos have up to 6 clips.
        methods: Configs, or class names of mmvqa's own methods. By default, all of those. With
            none, only the contract is checked.
        frame_size: For a backbone that reads pixels: the side of its square frames or, if a clip
            has several, ``(clip_len, height, width)``.

    Raises:
        AssertionError: Naming the first rule that is broken.
    """
    with checking(config_of(config, BACKBONES)["type"]):
        model = tiny_model("ERM", config, frame_size=frame_size).eval()
        videos = torch.stack([tiny_video(4, seed, frame_size) for seed in range(2)])
        words = torch.randn(2, 3, model.text_encoder.out_channels)
        for rule in backbone_rules.RULES:
            rule(backbone_rules.Trial(model.backbone, videos, words))
    for method, head in product(methods, HEADS):
        check_fit(method, config, head, frame_size)


def check_method(config: Part, backbones: Sequence[Part] = tuple(BACKBONES)) -> None:
    """Check a method's rules, and that it fits a tiny batch on each backbone and task.

    Args:
        config: The method's config. Any backbone, answer head or text encoder in it is replaced.
        backbones: Configs, or class names of mmvqa's own backbones. By default, all of those. With
            none, only the rules are checked.

    Raises:
        AssertionError: Naming the first rule that is broken.
    """
    for head, rule in product(HEADS, method_rules.RULES):
        with checking(f"{config_of(config, METHODS)['type']} with {head}"):
            rule(tiny_model(config, head=head))
    for backbone, head in product(backbones, HEADS):
        check_fit(config, backbone, head)


def check_reader(config: Part) -> None:
    """Check a reader's contract, on a few random frames. It need not answer rightly.

    Args:
        config: The reader's config, or its registered name. Keep it in float32, since rounding in
            half precision can change a reply with its batch.

    Raises:
        AssertionError: Naming the first rule that is broken.
    """
    settings = {"type": config} if isinstance(config, str) else dict(config)
    with checking(str(settings["type"])), building(), torch.no_grad():
        reader = MODELS.build(settings)
        require(isinstance(reader, Reader), "it is a subclass of `Reader`.")
        reader_rules.it_declares_what_it_can_do(reader.eval())
        for choice in reader.choices:
            reader.choice = choice
            for rule in reader_rules.RULES:
                rule(reader)
