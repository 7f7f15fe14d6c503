"""A grounding test with known spans, made from any dataset of clip features."""

import dataclasses
import zlib
from typing import Any

import numpy as np
import torch

from mmvqa.errors import UserError
from mmvqa.io.records import rows_by_video
from mmvqa.registry import DATASETS
from mmvqa.structures import VQADataSample


@DATASETS.register_module()
class SplicedDataset:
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
        self.dataset = DATASETS.build(dataset)
        self.num_others, self.seed, self.shuffle_questions = num_others, seed, shuffle_questions
        self.metainfo = self.dataset.metainfo
        questions = rows_by_video(self.get_data_info(row)["record"] for row in range(len(self)))
        self._rows = {video: row for row, video in enumerate(questions)}
        self._questions = list(questions.values())
        if len(questions) <= num_others + shuffle_questions:
            raise UserError(f"Splicing needs more videos than this split's {len(questions)}.")

    def __len__(self) -> int:
        return len(self.dataset)

    def get_data_info(self, index: int) -> dict[str, Any]:
        return self.dataset.get_data_info(index)

    def __getitem__(self, index: int) -> dict[str, Any]:
        own = self.dataset[index]
        record = own["data_samples"].record
        rng = np.random.default_rng([self.seed, zlib.crc32(record.id.encode())])
        place = rng.integers(self.num_others + 1)
        count = min(self.num_others + 1, len(self._rows) - 1)
        rows = rng.choice(len(self._rows) - 1, count, replace=False)
        rows += rows >= self._rows[record.video]
        runs = [self.dataset[self._questions[row][0]] for row in rows[: self.num_others]]
        runs.insert(place, own)

        times: list[tuple[float, float]] = []
        for number, run in enumerate(runs):
            start = times[-1][1] if times else 0.0
            local = run["data_samples"].clip_times or [
                (k, k + 1) for k in range(len(run["inputs"]))
            ]
            times += [(start + begin, start + end) for begin, end in local]
            if number == place:
                record = dataclasses.replace(record, spans=((start, times[-1][1]),))
        if self.shuffle_questions:  # The last row drawn is not in the splice.
            other = self.get_data_info(int(rng.choice(self._questions[rows[-1]])))["record"]
            record = dataclasses.replace(record, question=other.question)
        sample = VQADataSample(record=record, clip_times=times)
        return {"inputs": torch.cat([run["inputs"] for run in runs]), "data_samples": sample}
