"""A reader whose skill and faults a test sets. Each question holds its answer, in brackets."""

import json
import math
import re
import zlib

import numpy as np

from mmvqa.models.pretrained import Reader, Reply
from mmvqa.registry import MODELS
from tests.toy import write_color_video

WORDS = ["cat", "dog", "bird", "fish"]
COLORS = ["red", "green", "blue"]


def draws(*parts):
    return np.random.default_rng(zlib.crc32(repr(parts).encode()))


@MODELS.register_module()
class Simulated(Reader):
    """Its log-probabilities are true posteriors, but for ``leaning`` and ``sharpness``."""

    def __init__(self, skill=1.2, leaning=0.0, sharpness=1.0, **kwargs):
        super().__init__(**kwargs)
        self.skill, self.leaning, self.sharpness = skill, leaning, sharpness

    def fingerprint(self):
        return "simulated"

    def _reply(self, frames, question):
        if not (truth := re.search(r"\[(\w+)\]", question.text)):  # A check of a premise.
            color = COLORS[frames[0].pixels.mean((0, 1)).argmax()]
            return Reply("Yes." if color in question.text else "No.")
        is_yes_no = truth[1] in ("yes", "no")
        texts = question.options or (["yes", "no"] if is_yes_no else WORDS)
        noise = [draws(question.text, text).normal() for text in texts]
        logits = self.skill * (self.skill * (np.array(texts) == truth[1]) + noise)
        logits = self.sharpness * logits + self.leaning * (np.arange(len(texts)) == 0)
        logits -= math.log(np.exp(logits).sum())
        words = "ABCD" if question.options else texts
        found = dict(zip(words, logits.tolist(), strict=True))
        return Reply(words[logits.argmax()], log_probability=logits.max(), alternatives=found)

    def generate(self, frames, questions):
        return [self._reply(frames, question) for question in questions]


def write_model(path, **settings):
    reader = dict(_delete_=True, type="mmvqa.Simulated", **settings)
    path.write_text(
        '_base_ = "mmvqa::zeroshot/zeroshot_smolvlm_custom.py"\n'
        f"model = dict(evidence=None, num_frames=1, reader={reader!r})\n"
    )
    return path


def write_videos(folder, count=30):
    for number in range(count):
        write_color_video(folder / f"{number}.mp4", number)
    return folder


def write_questions(path, kind="choice", videos=range(30), each=8, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for video in videos:
        for number in range(each):
            options = rng.permutation(["yes", "no"] if kind == "yes_no" else WORDS).tolist()
            answer = str(rng.choice(options))
            start = "is it" if kind == "yes_no" else f"what is the {COLORS[video % 3]} ball"
            text = f"{start} at {seed} {video} {number} [{answer}]?"
            row = dict(video=f"{video}.mp4", question=text, answer=answer)
            rows.append(row | ({"options": options} if kind == "choice" else {}))
    path.write_text("\n".join(map(json.dumps, rows)))
    return path
