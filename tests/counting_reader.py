"""A reader that notes every question it is asked, and can be killed in the middle of its work."""

import os
from pathlib import Path

from mmvqa.models.pretrained import Reader, Reply
from mmvqa.registry import MODELS
from tests import jobs


def calls():
    log = Path(os.environ["READER_LOG"])
    return log.read_text().splitlines() if log.exists() else []


@MODELS.register_module()
class CountingReader(Reader):
    def __init__(self, weights=None, **kwargs):
        super().__init__(**kwargs)
        self.word = Path(weights, "word.txt").read_text() if weights else "red"

    def generate(self, frames, questions):
        with Path(os.environ["READER_LOG"]).open("a") as log:
            log.writelines(f"{question.text}\n" for question in questions)
        if len(calls()) >= float(os.environ.get("READER_DIES_AT", "inf")):
            jobs.die()
        return [Reply(f"{self.word} {frames[0].pixels.mean():.0f}") for _ in questions]
