"""Scores for predictions, shared by the test loop and ``mmvqa score``."""

from collections.abc import Mapping, Sequence

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, normalize_answer


def score(
    records: Sequence[Record], predictions: Mapping[str, Prediction], *, count: bool = False
) -> dict[str, float]:
    """Return the accuracy, as a percentage, and the number of questions."""
    right = sum(
        normalize_answer(predictions[r.id].prediction or "") == normalize_answer(r.answer or "")
        for r in records
    )
    return {"accuracy": 100 * right / len(records), "total": len(records)}
