"""What a method, a backbone and a task must do together."""

import torch

from mmvqa.io import Prediction
from mmvqa.models.methods import ERM
from mmvqa.testing.method_rules import training_step
from mmvqa.testing.tiny import (
    BACKBONES,
    METHODS,
    RECORDS,
    FrameSize,
    Part,
    config_of,
    tiny_batch,
    tiny_model,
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
