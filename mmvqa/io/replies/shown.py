"""An answer as a person is shown it."""

from mmvqa.io.predictions import Prediction
from mmvqa.io.replies.reasoning import without_reasoning


def shown_answer(prediction: Prediction) -> str:
    """Return the option that was chosen, or else the model's own words, less any reasoning."""
    index = prediction.prediction_index
    if prediction.reply and (index is None or index < 0):
        return without_reasoning(prediction.reply).strip()
    return prediction.prediction or ""
