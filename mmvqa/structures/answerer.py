"""The boundary behind which any model sits: questions and their clips in, predictions out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from mmvqa.io.predictions import Prediction
from mmvqa.structures.sample import VQADataSample


@dataclass(frozen=True, slots=True)
class ModelInput:
    """A question and its video.

    Attributes:
        sample: The question's ``record``, and its ``clip_times`` or None.
        clips: Features ``[K, C]``, or uint8 RGB frames ``[K, clip_len, H, W, 3]``.
        keep: Answer from the clips that are true here, as if the others were blank, and choose no
            evidence. All inputs of one call have it, or none.
    """

    sample: VQADataSample
    clips: torch.Tensor
    keep: Sequence[bool] | None = None


def briefly(answer: Prediction) -> Prediction:
    """Return the answer alone, which takes far less room than a whole prediction."""
    found = answer.id, answer.prediction, answer.prediction_index
    return Prediction(*found, reply=answer.reply, error=answer.error, declined=answer.declined)


class Answerer(Protocol):
    def answer(self, inputs: Sequence[ModelInput]) -> Sequence[Prediction]:
        """Return a prediction for each input. One with ``clip_scores`` has chosen its evidence."""

    def answer_briefly(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        """Do the same, for a caller that needs no confidence and no evidence."""
        return list(map(briefly, self.answer(inputs)))

    def shortcut_guesses(self, inputs: Sequence[ModelInput]) -> dict[str, list[Prediction]]:
        """Return what the model's own shortcut experts guess from the ``"text"`` or ``"video"``."""
        return {}


def answer_batch(model: Answerer, data: dict[str, Any]) -> list[VQADataSample]:
    """Answer a dataloader's batch, as a model's ``test_step`` does."""
    samples = data["data_samples"]
    answers = model.answer(list(map(ModelInput, samples, data["inputs"])))
    for sample, answer in zip(samples, answers, strict=True):
        sample.prediction = answer
    return samples


def _batch(inputs: Sequence[ModelInput]) -> dict[str, Any]:
    clips, samples = [asked.clips for asked in inputs], [asked.sample for asked in inputs]
    return {"inputs": clips, "data_samples": samples}


@dataclass(frozen=True)
class ModelAnswerer(Answerer):
    """One of mmvqa's models, in eval mode."""

    model: Any

    @torch.no_grad()
    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        if inputs[0].keep is not None:
            return self.model.predict_from(_batch(inputs), [asked.keep for asked in inputs])
        return [sample.prediction for sample in self.model.test_step(_batch(inputs))]

    @torch.no_grad()
    def shortcut_guesses(self, inputs: Sequence[ModelInput]) -> dict[str, list[Prediction]]:
        guess = getattr(self.model, "shortcut_guesses", None)
        return guess(_batch(inputs)) if guess else {}
