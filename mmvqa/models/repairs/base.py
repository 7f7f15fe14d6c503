"""What the repairs share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mmvqa.errors import UserError, explained
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.messages import quoted
from mmvqa.registry import MODELS
from mmvqa.structures.answerer import Answerer, ModelInput


class Repair(Answerer):
    """Wraps a model. One that asks nothing more of it overrides ``repaired`` alone.

    Args:
        model: What answers, which may be another repair.
    """

    def __init__(self, model: Answerer) -> None:
        self.model = model
        self.unrepaired: Answerer = getattr(model, "unrepaired", model)

    def repaired(self, record: Record, answer: Prediction) -> Prediction:
        """Return a changed copy of the model's answer, or that answer itself."""
        return answer

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        pairs = zip(inputs, self.model.answer(inputs), strict=True)
        return [a if a.error else self.repaired(asked.sample.record, a) for asked, a in pairs]

    def shortcut_guesses(self, inputs: Sequence[ModelInput]) -> dict[str, list[Prediction]]:
        return self.model.shortcut_guesses(inputs)


def wrapped(model: Answerer, repairs: Iterable[Mapping[str, Any]]) -> Answerer:
    """Return a model inside these repairs, the first innermost. Their configs import nothing."""
    for settings in repairs:
        kind = MODELS.module_dict.get(str(settings.get("type")).removeprefix("mmvqa."))
        if not (isinstance(kind, type) and issubclass(kind, Repair)):
            raise UserError(f"No repair is registered as {quoted(settings.get('type'))}.")
        arguments = {k: v for k, v in settings.items() if k not in ("type", "_scope_")}
        with explained(f"The repair {kind.__name__}"):
            model = kind(model, **arguments)
    return model


def finite(value: Any) -> float:
    """Return a setting as a number."""
    if not -1e6 < (number := float(value)) < 1e6:
        raise ValueError(f"{value} is no ordinary number")
    return number
