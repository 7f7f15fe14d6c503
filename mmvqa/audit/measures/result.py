"""The whole audit, as ``audit.json`` holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.figures import Comparison, ModelFigures, baseline_scores, compare, measure
from mmvqa.audit.measures.gallery import GalleryExample, draw_examples
from mmvqa.audit.measures.hard_questions import Subsets
from mmvqa.audit.measures.statistics import ALPHA
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.shortcuts.cue_answers import CueAnswers, Shortcut
from mmvqa.audit.shortcuts.cues import words
from mmvqa.audit.shortcuts.scenes import SceneFeatures, Scenes
from mmvqa.evaluation.intervals import Estimate
from mmvqa.io.records import Record

_VIDEOS_PER_SCENE = 4


@dataclass(frozen=True)
class Corpus:
    """Questions with answers, and the scene features of their videos, or of a sample."""

    records: Sequence[Record]
    features: Mapping[str, SceneFeatures]


@dataclass(frozen=True)
class Measurements:
    """Every figure of an audit.

    Attributes:
        questions: How many questions were audited.
        videos: How many videos they are about.
        frequent_answers: The fewest answers that cover half of the training questions.
        baselines: The accuracy of each way to answer without a model.
        options_over_chance: For multiple choice, the options-only baseline less chance, with a
            99% interval.
        shortcuts: By kind: ``"wording"`` and ``"scene"``.
        scenes: The most central videos of each scene.
        hard: The ids of the questions that the blind baseline gets wrong.
    """

    questions: int
    videos: int
    frequent_answers: list[str]
    baselines: dict[str, Estimate]
    options_over_chance: Estimate | None
    shortcuts: dict[str, Shortcut]
    scenes: dict[str, list[str]]
    models: list[ModelFigures]
    comparisons: list[Comparison]
    gallery: dict[str, list[GalleryExample]]
    hard: list[str]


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


def measure_all(
    audited: Corpus,
    training: Sequence[Record] | None,
    scene_corpus: Corpus,
    answers: Mapping[str, Answers],
) -> Measurements:
    """Find the data's shortcuts, and measure each named model against them.

    Args:
        audited: The questions that the models answered.
        training: The training questions. Without them, the audited ones stand in.
        scene_corpus: The questions and videos to find scene shortcuts in.
        answers: What each model said.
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
    over_chance = None
    if questions.multiple_choice:
        over_chance = bootstrap.difference(
            baseline["options_only"], baseline["chance"], level=1 - ALPHA
        )
    return Measurements(
        questions=len(audited.records),
        videos=bootstrap.count,
        frequent_answers=questions.frequent,
        baselines={name: bootstrap.rate(values) for name, values in baseline.items()},
        options_over_chance=over_chance,
        shortcuts={kind: cues.summary(in_training[kind]) for kind, cues in cue_answers.items()},
        scenes={name: videos[:_VIDEOS_PER_SCENE] for name, videos in scenes.members.items()},
        models=[
            measure(name, said, questions, baseline, cue_answers, subsets)
            for name, said in answers.items()
        ],
        comparisons=compare(answers, questions, cue_answers, subsets),
        gallery=draw_examples(answers, questions, cue_answers),
        hard=[r.id for r, hard in zip(audited.records, subsets.hard, strict=True) if hard],
    )
