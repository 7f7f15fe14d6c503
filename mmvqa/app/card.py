"""An answer, or a mistake, as a piece of HTML in which users' text stays text."""

import base64
import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from mmvqa.io.predictions import Prediction, is_undecided, reads_whole_video
from mmvqa.messages import printable

_TEMPLATES = Environment(loader=PackageLoader("mmvqa.app"), autoescape=True)


def _render(**values: Any) -> str:
    return _TEMPLATES.get_template("answer_card.html").render(values)


def answer_card(
    question: str, prediction: Prediction, picture: np.ndarray, video_url: str | None
) -> str:
    """Show the likeliest answers, the evidence picture, and a player that starts at the span."""
    png = io.BytesIO()
    Image.fromarray(picture).save(png, "PNG")
    return _render(
        question=printable(question, 1000),
        prediction=prediction,
        undecided=is_undecided(prediction),
        whole=reads_whole_video(prediction),
        picture=base64.b64encode(png.getvalue()).decode(),
        video_url=video_url,
    )


def mistake_card(message: str) -> str:
    return _render(mistake="\n".join(printable(line, 2000) for line in message.split("\n")))
