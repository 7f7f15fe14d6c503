"""Choosing the right and wrong answers to show."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.shortcuts.cue_answers import CueAnswers
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record

_EXAMPLES = 4


@dataclass(frozen=True)
class GalleryExample:
    """A question that was drawn because the model ``drawn_for`` got it right, or wrong.

    Attributes:
        predictions: Every model's answer.
        right: Whether each is right.
        pointed: The answer that each kind of shortcut points to, where the question has one.
    """

    drawn_for: str
    record: Record
    predictions: dict[str, Prediction]
    right: dict[str, bool]
    pointed: dict[str, str]


def draw_examples(
    answers: Mapping[str, Answers], questions: Questions, cue_answers: Mapping[str, CueAnswers]
) -> dict[str, list[GalleryExample]]:
    """Draw ``"wrong"`` and ``"right"`` answers at random, from each model in turn.

    No question is shown twice, and no video while there is another to show.
    """
    order = np.random.default_rng(0).permutation(len(questions.records))
    right = {name: questions.right(model.predictions) for name, model in answers.items()}
    videos, unused = questions.bootstrap.videos, np.ones(len(order), bool)
    gallery: dict[str, list[GalleryExample]] = {"wrong": [], "right": []}
    for outcome, examples in gallery.items():
        for name in islice(cycle(answers), max(_EXAMPLES, len(answers))):
            rows = order[(unused & (right[name] == (outcome == "right")))[order]]
            if len(rows) == 0:
                continue
            row = rows[np.isin(videos[rows], videos[~unused]).argmin()]
            unused[row] = False
            examples.append(
                GalleryExample(
                    drawn_for=name,
                    record=answers[name].records[row],
                    predictions={model: said.predictions[row] for model, said in answers.items()},
                    right={model: bool(flags[row]) for model, flags in right.items()},
                    pointed={k: p.pointed[row] for k, p in cue_answers.items() if p.covered[row]},
                )
            )
    return gallery
