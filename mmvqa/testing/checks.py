"""The checks that an author runs, and the test that a model fits a tiny batch."""

from collections.abc import Sequence
from itertools import product

import torch

from mmvqa.io import Prediction
from mmvqa.models.methods import ERM
from mmvqa.models.pretrained import Reader
from mmvqa.registry import MODELS, building
from mmvqa.testing import backbone_rules, method_rules, reader_rules
from mmvqa.testing.method_rules import training_step
from mmvqa.testing.tiny import (
    BACKBONES,
    HEADS,
    METHODS,
    RECORDS,
    FrameSize,
    Part,
    config_of,
    tiny_batch,
    tiny_model,
    tiny_video,
)
from mmvqa.testing.verdict import checking, close, require

_MAX_STEPS, _STEPS_PER_TEST = 300, 5


@torch.no_grad()
def _predict(model: ERM, rows: range, frame_size: FrameSize) -> list[Prediction]:
    samples = model.eval().test_step(tiny_batch(rows, frame_size=frame_size))
    return [sample.prediction for sample in samples]


def _fit(model: ERM, frame_size: FrameSize) -> None:
    idle = {name: p for name, p in model.named_parameters() if p.requires_grad}
    optimizer = torch.optim.Adam(idle.values(), 0.01)
    batch = model.data_preprocessor(tiny_batch(frame_size=frame_size))["inputs"]
    answers = [record.answer for record in RECORDS]
    for _ in range(_MAX_STEPS // _STEPS_PER_TEST):
        for _ in range(_STEPS_PER_TEST):
            training_step(model, batch, "at every step")
            optimizer.step()
            idle = {name: p for name, p in idle.items() if p.grad is None or not p.grad.any()}
        given = [each.prediction for each in _predict(model, range(len(RECORDS)), frame_size)]
        if given == answers:
            break
    require(
        given == answers,
        f"it must fit {len(answers)} questions in {_MAX_STEPS} steps of Adam at 0.01, and it "
        f"answers {given} for {answers}. Check it with a small width and no dropout.",
    )
    require(not idle, f"every parameter must learn. These got only zeros: {', '.join(idle)}.")


def _figures(prediction: Prediction) -> torch.Tensor:
    scores, span = prediction.clip_scores or (), prediction.span or ()
    return torch.tensor([prediction.confidence, *scores, *span])


def check_fit(method: Part, backbone: Part, head: str, frame_size: FrameSize = None) -> None:
    """Check that a model fits a tiny batch, trains every parameter and ignores its batch."""
    names = config_of(method, METHODS)["type"], config_of(backbone, BACKBONES)["type"]
    with checking("{} on {} with {}".format(*names, head)):
        model = tiny_model(method, backbone, head, frame_size)
        _fit(model, frame_size)
        for row, padded in enumerate(_predict(model, range(len(RECORDS)), frame_size)):
            (alone,) = _predict(model, range(row, row + 1), frame_size)
            require(
                alone.prediction == padded.prediction and close(_figures(alone), _figures(padded)),
                "a prediction must not depend on the rest of its batch, or on padding.",
            )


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
