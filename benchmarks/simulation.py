"""Made-up datasets and models, each with one known fault or none. They need no pixels."""

from dataclasses import dataclass, replace

import numpy as np

from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.probing.changes import OF_THE_VIDEO
from mmvqa.audit.shortcuts.scenes import SceneFeatures
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record

_ANSWERS, _OPTIONS, _QUESTIONS = 8, 4, 3
_PARTS = {" at the start": 0.0, " halfway through": 0.35, " at the end": 0.7, "": None}


@dataclass
class Data:
    """Questions, their videos' scenes, and the answer that each one's word and scene hint at."""

    records: list[Record]
    features: dict[str, SceneFeatures]
    hints: list[dict[str, str]]


def _chosen(rng: np.random.Generator, share: float, planted: int) -> int:
    return planted if rng.random() < share else int(rng.integers(_ANSWERS))


def make_data(rng: np.random.Generator, name: str, videos: int, fault: str) -> Data:
    """Each video has a usual answer, so its questions are not independent.

    Args:
        rng: The source of all that is random.
        name: What the videos' names start with.
        videos: How many there are.
        fault: ``wording``, ``scene``, ``options`` or ``time_words`` gives something away in 30% to
            60% of the cases. Any other gives nothing away.
    """
    data = Data([], {}, [])
    for video in (f"{name}{number}" for number in range(videos)):
        usual = int(rng.integers(_ANSWERS))
        scene = _chosen(rng, 0.6 * (fault == "scene"), usual)
        data.features[video] = SceneFeatures(np.eye(_ANSWERS)[scene] + rng.normal(0, 0.05, 8), 0.5)
        for number in range(_QUESTIONS):
            answer = _chosen(rng, 0.7, usual)
            word = _chosen(rng, 0.4 * (fault == "wording"), answer)
            others = [other for other in rng.permutation(_ANSWERS) if other != answer]
            shown = rng.permutation([answer, *others[: _OPTIONS - 1]]).tolist()
            options, index = [f"answer{option}" for option in shown], shown.index(answer)
            if fault == "options" and rng.random() < 0.3:
                options[index] += " indeed"
            ending, start = list(_PARTS.items())[rng.integers(len(_PARTS))]
            if start is None or fault != "time_words" or rng.random() > 0.6:
                start = 0.9 * rng.random()
            else:
                start += 0.2 * rng.random()
            subject = " ".join(f"word{n}" for n in rng.zipf(1.5, 3))
            question = f"what does hint{word} {subject} do{ending}?"
            asked = f"{video}_{number}", video, question, options[index], tuple(options), index
            data.records.append(Record(*asked, spans=((start, start + 0.1),), duration=1.0))
            data.hints.append({"wording": f"answer{word}", "scene": f"answer{scene}"})
    return data


def reversed_copies(rng: np.random.Generator, videos: int) -> list[Record]:
    """A video and its copy have opposite answers, and "still" is never right."""
    records = []
    for number in range(videos // 2):
        for place in range(_QUESTIONS):
            ends = rng.permutation(["up", "down", "still"]).tolist()
            options = tuple(f"thing{number}x{place} {end}" for end in ends)
            for end in ("up", "down"):
                video, index = f"{number}{end}", ends.index(end)
                asked = "which way?", options[index], options, index
                records.append(Record(f"{video}_{place}", video, *asked))
    return records


def with_copies_of(training: Data, data: Data, count: int) -> Data:
    """Give the first videos the questions of training ones."""
    copied = zip(data.records[: count * _QUESTIONS], training.records, strict=False)
    records = [replace(other, id=record.id, video=record.video) for record, other in copied]
    return replace(data, records=records + data.records[len(records) :])


def _guess(rng: np.random.Generator, fault: str, lure: int | None) -> int:
    """Return the place chosen by a model that does not know the answer."""
    if lure is not None and rng.random() < 0.8:
        return lure
    if fault == "favours" and rng.random() < 0.5:
        return 0
    return int(rng.integers(fault in ("avoids", "avoiding log"), _OPTIONS))


def make_answers(rng: np.random.Generator, data: Data, fault: str) -> Answers:
    """A model knows half of the answers, more on some videos than on others, and guesses the rest.

    Its ``fault`` may be to guess by the ``wording`` or the ``scene``, that it ``favours`` or
    ``avoids`` option A, or is an ``avoiding log``, is ``blind``, reads the ``first frame`` alone,
    or is ``overconfident``.
    """
    ease = dict(zip(data.features, rng.beta(2, 2, len(data.features)), strict=True))
    rotations: list[list[Prediction | None]] = []
    found = Answers(data.records, [], {probe: [] for probe in OF_THE_VIDEO}, rotations=rotations)
    for record, hints in zip(data.records, data.hints, strict=True):
        options, skill = record.options or (), ease[record.video]
        knows = rng.random() < skill and fault != "blind"
        lure = options.index(hints[fault]) if hints.get(fault) in options else None
        place = _guess(rng, fault, lure)
        sure = skill + (1 - skill) / _OPTIONS
        confidence = min(sure + 0.25 * (fault == "overconfident"), 1)

        def said(index: int | None, record: Record = record) -> Prediction:
            return Prediction(record.id, (record.options or ())[index or 0], index)

        answer = said(record.answer_index if knows else place)
        found.predictions.append(replace(answer, confidence=confidence))
        for probe, answers in found.probes.items():
            kept = {"one_frame": 0.5, "first_frame": 0.3}.get(probe, 0.8 * ("video" not in probe))
            is_unmoved = fault == "blind" or (fault, probe) == ("first frame", "first_frame")
            is_same = rng.random() < (0.98 if is_unmoved else kept)
            answers.append(answer if is_same else said(int(rng.integers(_OPTIONS))))
        # A bias is for a place, and so falls on another option in each rotation.
        moves = not knows and fault in ("favours", "avoids")
        turned = [said((place + steps) % _OPTIONS) if moves else answer for steps in range(1, 4)]
        rotations.append([*turned])
    return Answers(data.records, found.predictions) if fault == "avoiding log" else found
