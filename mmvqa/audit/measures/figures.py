"""From answers to the figures of ``audit.json``. Every score comes from ``mmvqa.evaluation``."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mmvqa.audit.data.questions import Questions, given
from mmvqa.audit.measures.confidence import Calibration, Declining, calibration, declining
from mmvqa.audit.measures.hard_questions import Subsets
from mmvqa.audit.measures.positions import Circular, Positions, always_right, circular, positions
from mmvqa.audit.measures.right_place import RightPlace, right_place
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.shortcuts import baselines
from mmvqa.audit.shortcuts.cue_answers import CueAnswers, CueResponse, Reliance
from mmvqa.evaluation.grounding import BASELINES, FIGURES, grounding_scores
from mmvqa.evaluation.intervals import LEVEL, Estimate, Flags
from mmvqa.evaluation.scoring import is_spelled_otherwise
from mmvqa.io.predictions import Prediction, chosen_clips

_FAVOURITES = 5
_CUES_OF_QUERIES = {"text": "wording", "video": "scene"}


@dataclass(frozen=True)
class Probe:
    """Accuracy with the video changed, its change, and how many answers stayed the same."""

    accuracy: Estimate
    change: Estimate
    same_answer: Estimate


@dataclass(frozen=True)
class Grounding:
    """The share of the clips that are evidence and, given true spans, each grounding score.

    ``scores`` has the names that ``mmvqa score`` uses. ``over_random`` is the mIoU less that of a
    random span, and ``over_time_words`` less that of the part that the question names.
    """

    selected: Estimate
    scores: dict[str, Estimate]
    over_random: Estimate | None
    over_time_words: Estimate | None


@dataclass(frozen=True)
class Queries:
    """What half of a confounder model's queries answer on their own.

    Attributes:
        favourites: Their commonest answers, each with its percentage.
        habits: What they answer to each of the strongest cues. The name is a key of ``audit.json``.
    """

    accuracy: Estimate
    favourites: dict[str, float]
    habits: list[CueResponse]
    reliance: Reliance | None


@dataclass(frozen=True)
class ModelFigures:
    """Everything that is measured of one model.

    Attributes:
        reliance: By kind of shortcut.
        accuracy_normalized: With other spellings of an open answer counted as right.
        robustness: The accuracy on the ``head``, the ``tail``, ``paired`` and ``hard`` questions.
        skipped: Why it could not have each of the other probes.
    """

    name: str
    accuracy: Estimate
    by_type: dict[str, Estimate]
    by_frequency: dict[str, Estimate]
    over_baselines: dict[str, Estimate]
    probes: dict[str, Probe]
    reliance: dict[str, Reliance]
    grounding: Grounding | None
    queries: dict[str, Queries]
    accuracy_normalized: Estimate | None
    robustness: dict[str, Estimate]
    circular: Circular | None
    positions: Positions | None
    right_place: RightPlace | None
    calibration: Calibration | None
    declining: Declining | None
    skipped: dict[str, str]


@dataclass(frozen=True)
class Comparison:
    """The accuracy of ``second`` less that of ``first``, overall and on groups of questions.

    ``jointly`` is ``accuracy`` with an interval widened for the number of pairs compared.
    """

    first: str
    second: str
    accuracy: Estimate
    jointly: Estimate
    by_type: dict[str, Estimate]
    by_frequency: dict[str, Estimate]
    misled: dict[str, Estimate]
    probes: dict[str, Estimate]
    robustness: dict[str, Estimate]
    circular: Estimate | None


def baseline_scores(questions: Questions) -> dict[str, np.ndarray]:
    """Return, for each baseline, how likely it is to be right on each question."""
    scores, methods = {}, baselines.suited(questions.multiple_choice)
    if questions.multiple_choice:
        scores["chance"] = np.array(
            [len(r.right_indices or "1") / len(r.options or "1") for r in questions.records]
        )
    for name, method in methods.items():
        scores[name] = questions.right(
            baselines.predict(method, questions.training, questions.records)
        )
    return scores


def _grounding(questions: Questions, answers: Answers, right: Flags) -> Grounding | None:
    if answers.predictions[0].clip_scores is None:
        return None
    bootstrap = questions.bootstrap
    selected = bootstrap.rate([np.mean(chosen_clips(p) or 0) for p in answers.predictions])
    rows = [
        grounding_scores([record], {record.id: prediction}, [was_right])
        for record, prediction, was_right in zip(
            answers.records, answers.predictions, right.tolist(), strict=True
        )
    ]
    scored = np.array([bool(row) for row in rows])
    if not scored.any():
        return Grounding(selected, {}, None, None)
    names = (figure + end for figure in FIGURES for end in ("", *(f"/{b}" for b in BASELINES)))
    values = {name: [row.get(name, 0) / 100 for row in rows] for name in names}
    scores = {name: bootstrap.rate(column, scored) for name, column in values.items()}
    over_random, over_words = (
        bootstrap.difference(values["miou"], values[f"miou/{baseline}"], scored)
        for baseline in ("random_span", "time_words")
    )
    return Grounding(selected, scores, over_random, over_words)


def _replied(predictions: Sequence[Prediction | None]) -> Flags:
    """Say which requests did not fail. The others count neither as right nor as wrong."""
    return np.array([prediction is not None for prediction in predictions])


def measure(
    name: str,
    answers: Answers,
    questions: Questions,
    baseline: Mapping[str, np.ndarray],
    cue_answers: Mapping[str, CueAnswers],
    subsets: Subsets,
) -> ModelFigures:
    """Return one model's figures."""
    bootstrap, tests = questions.bootstrap, len(cue_answers)
    right, said = questions.right(answers.predictions), given(answers.predictions)
    probes = {}
    for change, predictions in answers.probes.items():
        if (among := _replied(predictions)).any():
            still, same = questions.right(predictions), given(predictions) == said
            probes[change] = Probe(
                accuracy=bootstrap.rate(still, among),
                change=bootstrap.difference(still, right, among),
                same_answer=bootstrap.rate(same, among),
            )
    failed = {name: "every request failed" for name in answers.probes if name not in probes}
    loosely = right | list(map(is_spelled_otherwise, questions.records, answers.predictions))
    queries = {}
    for half, guessed in answers.queries.items():
        guesses, hits = given(guessed), questions.right(guessed)
        query_cues = cue_answers.get(_CUES_OF_QUERIES[half])
        favourites = Counter(guesses).most_common(_FAVOURITES)
        queries[half] = Queries(
            accuracy=bootstrap.rate(hits),
            favourites={answer: 100 * count / len(guesses) for answer, count in favourites},
            habits=query_cues.responses(guesses) if query_cues else [],
            reliance=query_cues.reliance(guesses, hits, tests) if query_cues else None,
        )
    reliance = {kind: cues.reliance(said, right, tests) for kind, cues in cue_answers.items()}
    return ModelFigures(
        name=name,
        accuracy=bootstrap.rate(right),
        by_type={k: bootstrap.rate(right, among) for k, among in questions.types.items()},
        by_frequency={k: bootstrap.rate(right, m) for k, m in questions.frequencies.items()},
        over_baselines={k: bootstrap.difference(right, other) for k, other in baseline.items()},
        probes=probes,
        reliance={kind: found for kind, found in reliance.items() if found},
        grounding=_grounding(questions, answers, right),
        queries=queries,
        accuracy_normalized=None if questions.multiple_choice else bootstrap.rate(loosely),
        robustness={
            k: bootstrap.rate(subsets.scores(k, right), m) for k, m in subsets.members.items()
        },
        circular=circular(answers, questions),
        positions=positions(answers, questions),
        right_place=right_place(questions, right),
        calibration=calibration(answers.predictions, right, bootstrap),
        declining=declining(answers, right, bootstrap),
        skipped=answers.skipped | failed,
    )


def compare(
    answers: Mapping[str, Answers],
    questions: Questions,
    cue_answers: Mapping[str, CueAnswers],
    subsets: Subsets,
) -> list[Comparison]:
    """Return the paired differences between every two models."""
    difference, pairs = questions.bootstrap.difference, list(combinations(answers, 2))
    right = {name: questions.right(model.predictions) for name, model in answers.items()}
    probed = {
        name: {k: (questions.right(found), _replied(found)) for k, found in model.probes.items()}
        | {"circular": always_right(model, questions)}
        for name, model in answers.items()
    }
    misleading = {kind: cues.misleads for kind, cues in cue_answers.items() if cues.misleads.any()}
    comparisons = []
    for first, second in pairs:
        both = right[second], right[first]
        by_type, by_frequency, misled = (
            {name: difference(*both, among) for name, among in groups.items()}
            for groups in (questions.types, questions.frequencies, misleading)
        )
        shared = {}
        for change, (hits, asked) in probed[first].items():
            if (other := probed[second].get(change)) and (among := asked & other[1]).any():
                shared[change] = difference(other[0], hits, among)
        comparisons.append(
            Comparison(
                first=first,
                second=second,
                accuracy=difference(*both),
                jointly=difference(*both, level=1 - (1 - LEVEL) / len(pairs)),
                by_type=by_type,
                by_frequency=by_frequency,
                misled=misled,
                circular=shared.pop("circular", None),
                probes=shared,
                robustness={
                    k: difference(subsets.scores(k, both[0]), subsets.scores(k, both[1]), among)
                    for k, among in subsets.members.items()
                },
            )
        )
    return comparisons
