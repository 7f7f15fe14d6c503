"""A grounding test with known spans, made from any dataset of clip features."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mmvqa.datasets.base import records_of
from mmvqa.errors import UserError
from mmvqa.io.records import Record, Span, rows_by_video
from mmvqa.registry import DATASETS
from mmvqa.structures import VQADataSample

Item = dict[str, Any]
"""What a pipeline returns: ``inputs`` and ``data_samples``."""


def splice(item: Item, others: Sequence[Item], place: int) -> Item:
    """Join videos end to end, with the question's own as run number ``place``, and as its span."""
    runs, record = [*others[:place], item, *others[place:]], item["data_samples"].record
    times: list[Span] = []
    for number, run in enumerate(runs):
        start = times[-1][1] if times else 0.0
        local = run["data_samples"].clip_times or [(k, k + 1) for k in range(len(run["inputs"]))]
        shift = start - local[0][0]  # A window's clips are on its whole video's clock.
        times += [(shift + begin, shift + end) for begin, end in local]
        if number == place:
            record = dataclasses.replace(record, spans=((start, times[-1][1]),))
    sample = VQADataSample(record=record, clip_times=times)
    return {"inputs": torch.cat([run["inputs"] for run in runs]), "data_samples": sample}


class Splicer:
    """What the wrappers that splice videos share. A subclass chooses the other videos."""

    def __init__(self, dataset: dict[str, Any], num_others: int, seed: int) -> None:
        if num_others < 0 or seed < 0:
            raise UserError(f"num_others={num_others} and seed={seed} cannot be negative.")
        self.dataset = DATASETS.build(dataset)
        self.num_others, self.seed, self.metainfo = num_others, seed, self.dataset.metainfo
        questions = rows_by_video(records_of(self.dataset))
        self._videos = {video: number for number, video in enumerate(questions)}
        self._questions = list(questions.values())
        self._rows: Sequence[int] = range(len(self.dataset))
        self._require_videos(num_others + 1)

    def _require_videos(self, count: int) -> None:
        if len(self._videos) < count:
            raise UserError(f"Splicing needs more videos than this split's {len(self._videos)}.")

    def __len__(self) -> int:
        return len(self._rows)

    def get_data_info(self, index: int) -> dict[str, Any]:
        return self.dataset.get_data_info(self._rows[index])

    def _draws(self, record: Record) -> np.random.Generator:
        """Return a question's own random numbers, the same in every epoch and on every rank."""
        return np.random.default_rng([self.seed, zlib.crc32(record.id.encode())])

    def _video(self, number: int) -> Item:
        return self.dataset[self._questions[number][0]]


@DATASETS.register_module()
class SplicedDataset(Splicer):
    """Hides each video's clips, as one run at a random place, among whole runs of other videos.

    The others come from the same split, and are drawn for each question. The question's span
    becomes its own video's run. Where clip times are unknown, a clip counts as one second.

    Args:
        dataset: The config of the dataset to wrap.
        num_others: How many other videos to add.
        seed: Another seed gives other companions and places.
        shuffle_questions: Give each video the text of a random question about another one. A
            model that grounds by the question then falls to chance.
    """

    def __init__(
        self,
        dataset: dict[str, Any],
        num_others: int = 3,
        seed: int = 0,
        shuffle_questions: bool = False,
    ) -> None:
        super().__init__(dataset, num_others, seed)
        self.shuffle_questions = shuffle_questions
        self._require_videos(num_others + 1 + shuffle_questions)

    def __getitem__(self, index: int) -> Item:
        item = self.dataset[index]
        record = item["data_samples"].record
        rng = self._draws(record)
        place = int(rng.integers(self.num_others + 1))
        count = min(self.num_others + 1, len(self._videos) - 1)
        videos = rng.choice(len(self._videos) - 1, count, replace=False)
        videos += videos >= self._videos[record.video]
        if self.shuffle_questions:  # The last video drawn is not in the splice.
            other = self.get_data_info(int(rng.choice(self._questions[videos[-1]])))["record"]
            item["data_samples"].record = dataclasses.replace(record, question=other.question)
        return splice(item, [self._video(number) for number in videos[: self.num_others]], place)
