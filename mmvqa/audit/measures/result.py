"""The whole audit, as ``audit.json`` holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, cycle, islice

import numpy as np

from mmvqa.audit.data.copies import Copies
from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.examples import Example, ModelExamples, of_the_data
from mmvqa.audit.measures.figures import Comparison, ModelFigures, baseline_scores, compare, measure
from mmvqa.audit.measures.hard_questions import Subsets
from mmvqa.audit.measures.statistics import ALPHA
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.shortcuts.baselines import chance
from mmvqa.audit.shortcuts.cue_answers import CueAnswers, Shortcut
from mmvqa.audit.shortcuts.cues import words
from mmvqa.audit.shortcuts.scenes import SceneFeatures, Scenes
from mmvqa.audit.shortcuts.time_words import TimeWords, has_time_words, time_words
from mmvqa.evaluation.intervals import Estimate
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record

_VIDEOS_PER_SCENE = 4
_GALLERY_SIZE = 4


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


def _draw_examples(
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
        for name in islice(cycle(answers), max(_GALLERY_SIZE, len(answers))):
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


@dataclass(frozen=True)
class Corpus:
    """Questions with answers, and the scene features of their videos, or of a sample.

    ``lengths`` has the seconds of the videos with true spans, where the annotations lack them.
    """

    records: Sequence[Record]
    features: Mapping[str, SceneFeatures]
    lengths: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Measurements:
    """Every figure of an audit.

    Attributes:
        questions: How many questions were audited.
        videos: How many videos they are about.
        copies: Which of those share a source.
        frequent_answers: The fewest answers that cover half of the training questions.
        baselines: The accuracy of each way to answer without a model.
        below_chance: Those that do clearly worse than a random choice, and so prove nothing.
        options_over_chance: For multiple choice, the options-only baseline less chance, with a
            99% interval.
        shortcuts: By kind: ``"wording"`` and ``"scene"``.
        time_words: What the questions' words give away of the true spans, if there are any.
        with_spans: How many questions have true spans.
        scenes: The most central videos of each scene.
        repairs: For each repaired model, the audited one that it is without its repairs.
        examples: By model, or None for the data, and by topic: questions that show a weakness.
        hard: The ids of the questions that the blind baseline gets wrong.
        misleading: For each kind of shortcut, the ids of those where it points to a wrong answer.
        untimed: The ids of those with true spans and no time words.
    """

    questions: int
    videos: int
    copies: Copies
    frequent_answers: list[str]
    baselines: dict[str, Estimate]
    below_chance: list[str]
    options_over_chance: Estimate | None
    shortcuts: dict[str, Shortcut]
    time_words: TimeWords | None
    with_spans: int
    scenes: dict[str, list[str]]
    models: list[ModelFigures]
    comparisons: list[Comparison]
    gallery: dict[str, list[GalleryExample]]
    repairs: dict[str, str]
    examples: dict[str | None, dict[str, list[Example]]]
    hard: list[str]
    misleading: dict[str, list[str]]
    untimed: list[str]


def _wording(questions: Questions) -> CueAnswers:
    audited, known = (
        [words(r.question) for r in part] for part in (questions.records, questions.known)
    )
    return CueAnswers(questions, audited, questions.known, known, may_be_fair=True)


def _scene_cues(questions: Questions, audited: Corpus, source: Corpus) -> tuple[CueAnswers, Scenes]:
    scenes = Scenes(source.features)
    known_in = {video: name for name, videos in scenes.members.items() for video in videos}
    known = [record for record in source.records if record.video in known_in]
    audited_in = {video: [scenes.name(clip)] for video, clip in audited.features.items() if known}
    cues = [audited_in.get(record.video, []) for record in audited.records]
    return CueAnswers(questions, cues, known, [[known_in[r.video]] for r in known]), scenes


def _below_chance(questions: Questions, baseline: Mapping[str, np.ndarray]) -> list[str]:
    luck = np.array(list(map(chance, questions.records)))
    learnt = (name for name in ("options_only", "blind") if name in baseline and luck.any())
    return [
        n for n in learnt if questions.bootstrap.difference(baseline[n], luck, luck > 0).high < 0
    ]


def measure_all(
    audited: Corpus,
    training: Sequence[Record] | None,
    scene_corpus: Corpus,
    answers: Mapping[str, Answers],
    copies: Copies | None = None,
    repairs: Mapping[str, str] | None = None,
) -> Measurements:
    """Find the data's shortcuts, and measure each named model against them.

    Args:
        audited: The questions that the models answered.
        training: The training questions. Without them, the audited ones stand in.
        scene_corpus: The questions and videos to find scene shortcuts in.
        answers: What each model said.
        copies: What ``find_copies`` found, when it gave the questions their sources.
        repairs: As in the result.
    """
    questions = Questions(audited.records, training)
    bootstrap, baseline = questions.bootstrap, baseline_scores(questions)
    subsets = Subsets(audited.records, baseline["blind"])
    by_scene, scenes = _scene_cues(questions, audited, scene_corpus)
    cue_answers = {"scene": by_scene, "wording": _wording(questions)}
    in_training = {
        "scene": scene_corpus.records is not audited.records,
        "wording": training is not None,
    }
    ids, over_chance = [record.id for record in audited.records], None
    if questions.multiple_choice:
        over_chance = bootstrap.difference(
            baseline["options_only"], baseline["chance"], level=1 - ALPHA
        )
    models = [
        measure(n, said, questions, baseline, cue_answers, subsets) for n, said in answers.items()
    ]
    examples: dict[str | None, dict[str, list[Example]]] = {
        model.name: ModelExamples(model, answers[model.name], questions).draw(cue_answers, subsets)
        for model in models
    }
    examples[None] = of_the_data(questions, cue_answers, baseline.get("options_only"))
    return Measurements(
        questions=len(audited.records),
        videos=len({record.video for record in audited.records}),
        copies=copies or Copies(),
        frequent_answers=questions.frequent,
        baselines={name: bootstrap.rate(values) for name, values in baseline.items()},
        below_chance=_below_chance(questions, baseline),
        options_over_chance=over_chance,
        shortcuts={kind: cues.summary(in_training[kind]) for kind, cues in cue_answers.items()},
        time_words=time_words(questions, audited.lengths),
        with_spans=sum(bool(record.spans) for record in audited.records),
        scenes={name: videos[:_VIDEOS_PER_SCENE] for name, videos in scenes.members.items()},
        models=models,
        comparisons=compare(answers, questions, cue_answers, subsets),
        gallery=_draw_examples(answers, questions, cue_answers),
        repairs=dict(repairs or {}),
        examples=examples,
        hard=list(compress(ids, subsets.hard)),
        misleading={kind: list(compress(ids, cues.misleads)) for kind, cues in cue_answers.items()},
        untimed=[r.id for r in audited.records if r.spans and not has_time_words(r)],
    )
