"""Asking a model every question, and asking again with the video changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import interpolate

from mmvqa.evaluation.intervals import numbered
from mmvqa.inference.answerer import Answerer, ModelInput
from mmvqa.io.predictions import Prediction, chosen_clips, require_finite
from mmvqa.io.records import Record
from mmvqa.progress import progress

# A batch ends at this many texts, or once its videos hold this many numbers, one copy per text.
_MAX_TEXTS, _MAX_NUMBERS = 128, 2**22

_Batch = tuple[list[ModelInput], list[Tensor]]


@dataclass
class Answers:
    """What a model said, in the dataset's order.

    Attributes:
        records: The questions as the model got them. A wrapper may have added spans.
        predictions: Its ordinary answers.
        probes: Its answers under each change of the video, by the change's name.
        queries: The answers of its ``"text"`` and ``"video"`` queries, if it has any.
    """

    records: list[Record] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)
    probes: dict[str, list[Prediction]] = field(default_factory=lambda: defaultdict(list))
    queries: dict[str, list[Prediction]] = field(default_factory=lambda: defaultdict(list))


def draw_donors(videos: Sequence[str]) -> list[int] | None:
    """Return, for each question, one about another video. Each video stands in for one other."""
    owners, names = numbered(videos)
    if len(names) < 2:
        return None
    ring = np.random.default_rng(0).permutation(len(names))
    after = np.empty_like(ring)
    after[ring] = np.roll(ring, 1)
    return np.unique(owners, return_index=True)[1][after[owners]].tolist()


def _batches(dataset: Any, donors: list[int] | None) -> Iterator[_Batch]:
    """Yield consecutive questions, and the clips of their donors."""
    items: list[ModelInput] = []
    others: list[Tensor] = []
    texts = numbers = 0
    for index in range(len(dataset)):
        item = dataset[index]
        items.append(ModelInput(item["data_samples"], item["inputs"]))
        if donors is not None:
            again = others and donors[index] == donors[index - 1]
            others.append(others[-1] if again else dataset[donors[index]]["inputs"])
        options = len(item["data_samples"].record.options or "1")
        texts, numbers = texts + options, numbers + options * item["inputs"].numel()
        if texts >= _MAX_TEXTS or numbers >= _MAX_NUMBERS or index == len(dataset) - 1:
            yield items, others
            items, others, texts, numbers = [], [], 0, 0


def shuffled_places(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a new order of a video's clips, never the one they are in."""
    places = np.arange(count)
    while count > 1 and (np.diff(places) > 0).all():
        rng.shuffle(places)
    return places


def changed_inputs(
    own: ModelInput, chosen: list[bool] | None, donor: Tensor | None, order: Any, draws: Any
) -> dict[str, ModelInput]:
    """Return a question under each change of its video.

    ``chosen`` are the clips that the model answered from, and ``donor`` another video's.
    ``order`` is the shuffled order of the clips, and ``draws`` has a random number for each.
    """
    own, count = replace(own, sample=own.sample.clone()), len(own.clips)
    own.sample.clip_times = None
    changed = {"shuffled_clips": replace(own, clips=own.clips[order])}
    if donor is not None:
        changed["swapped_video"] = replace(own, clips=donor)
    if chosen is None:
        return changed
    keep = np.array(chosen)
    changed["evidence_only"] = replace(own, keep=chosen)
    changed["random_clips"] = replace(own, keep=keep[draws[:count].argsort(kind="stable")].tolist())
    changed["evidence_removed"] = replace(own, keep=(~keep).tolist())
    if donor is not None:
        mixed = donor[np.arange(count) * len(donor) // count]  # Stretched to the same length.
        if mixed.shape != own.clips.shape:  # Frames, which need not have one size.
            planes = mixed.flatten(0, 1).permute(0, 3, 1, 2)
            planes = interpolate(planes, own.clips.shape[2:4], mode="bilinear", antialias=True)
            mixed = planes.permute(0, 2, 3, 1).reshape(own.clips.shape).contiguous()
        mixed[keep] = own.clips[keep]
        changed["complement_replaced"] = replace(own, clips=mixed, keep=[True] * count)
        changed["picked_again"] = replace(own, clips=mixed)
    return changed


def _bare(predictions: Sequence[Prediction]) -> list[Prediction]:
    """Return the answers alone, which take far less memory than whole predictions."""
    return [Prediction(own.id, own.prediction, own.prediction_index) for own in predictions]


def _probe_batch(model: Answerer, batch: _Batch, into: Answers) -> None:
    inputs, donors = batch
    rng, predictions = np.random.default_rng(len(into.records)), model.answer(inputs)
    require_finite(predictions)
    into.records += [own.sample.record for own in inputs]
    into.predictions += predictions

    orders = [shuffled_places(len(own.clips), rng) for own in inputs]
    draws = rng.random((len(inputs), max(map(len, orders))), np.float32)
    chosen, others = map(chosen_clips, predictions), chain(donors, repeat(None))
    rows = list(map(changed_inputs, inputs, chosen, others, orders, draws))
    for name in rows[0]:
        into.probes[name] += _bare(model.answer([row[name] for row in rows]))
    for half, guesses in model.shortcut_guesses(inputs).items():
        into.queries[half] += _bare(guesses)


def probe(model: Answerer, dataset: Any, name: str) -> Answers:
    """Ask a model every question of a dataset. Every model gets the same donors."""
    videos = [dataset.get_data_info(index)["record"].video for index in range(len(dataset))]
    answers = Answers()
    with progress(f"Probing {name}", len(dataset)) as show:
        for batch in _batches(dataset, draw_donors(videos)):
            _probe_batch(model, batch, answers)
            show(len(answers.records))
    return answers
