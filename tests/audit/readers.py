"""Readers of the ball's colour, each with a fault."""

import math

import numpy as np

from mmvqa.models.pretrained import Reader, Reply
from mmvqa.registry import MODELS
from tests import biased_models


@MODELS.register_module()
class SureOfA(Reader):
    """Knows red and green. Otherwise it says A, and is always sure."""

    def generate(self, frames, questions):
        seen = biased_models.perfect(np.stack([frame.pixels for frame in frames]), "", None)
        known = seen in ("red", "green")
        return [Reply(seen if known else "A", log_probability=math.log(0.99)) for _ in questions]
