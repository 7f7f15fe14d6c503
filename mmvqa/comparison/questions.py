"""A benchmark's questions, its official figure, and what can be scored without the video."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmvqa.audit.shortcuts import baselines
from mmvqa.errors import UserError
from mmvqa.evaluation.intervals import Bootstrap, Estimate
from mmvqa.evaluation.scoring import (
    are_counts,
    is_right,
    official_metric,
    official_weights,
    whole_pairs,
)
from mmvqa.evaluation.sources import source_of, with_sources
from mmvqa.io.annotations.folder import home_of
from mmvqa.io.annotations.reader import AnnotationFile, read_annotation_file
from mmvqa.io.annotations.split import shuffled_videos
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.progress import progress


def usual_name(path: Path) -> str:
    """Return a file's stem, or a folder's name. ``MVBench/json`` is named as ``MVBench`` is."""
    return home_of(path.resolve()).name if path.is_dir() else path.stem


def _sample(records: Sequence[Record], limit: int) -> set[str]:
    """Return so many videos of each task. A larger sample holds every smaller one."""
    tasks: dict[str | None, set[str]] = {}
    for record in records:
        tasks.setdefault(record.task, set()).add(record.video)
    videos = {video for names in tasks.values() for video in shuffled_videos(names, 0)[:limit]}
    pairs = {record.pair for record in records if record.video in videos} - {None}
    return videos | {record.video for record in records if record.pair in pairs}


@dataclass
class Questions:
    """One column of the table.

    Attributes:
        name: Its heading.
        path: The annotation file, or the folder of its tasks.
        file: All that this holds.
        videos: The folder of the videos.
        asked: The questions that are asked, within any limit.
    """

    name: str
    path: Path
    file: AnnotationFile
    videos: Path
    asked: list[Record]

    @classmethod
    def read(
        cls, name: str, path: Path, videos: Path | None, limit: int | None, how: Mapping[str, Any]
    ) -> "Questions":
        file = read_annotation_file(path, **how).checked()
        if file.records[0].answer is None:
            raise UserError(f"{path} has no answers. For predictions to submit, use `mmvqa test`.")
        file = replace(file, records=with_sources(file.records))
        kept = _sample(file.records, limit) if limit else None
        asked = [record for record in file.records if kept is None or record.video in kept]
        return cls(name, path, file, videos or home_of(path), asked)

    @cached_property
    def metric(self) -> str:
        return official_metric(self.asked)

    @cached_property
    def tasks(self) -> list[str]:
        """Those that are asked, if there are several."""
        tasks = [task for task in dict.fromkeys(record.task for record in self.asked) if task]
        return tasks if len(tasks) > 1 else []

    def by_task(self, right: Sequence[float], task: str) -> Estimate:
        rows = [row for row, record in enumerate(self.asked) if record.task == task]
        rows.sort(key=lambda row: source_of(self.asked[row]))
        return Bootstrap([source_of(self.asked[row]) for row in rows]).rate(np.take(right, rows))

    def right(self, predictions: Mapping[str, Prediction]) -> list[float]:
        count = are_counts(self.asked)
        return [float(is_right(r, predictions.get(r.id), count=count)) for r in self.asked]

    @cached_property
    def _units(self) -> list[list[int]]:
        """The rows of each thing that is right or wrong: a question, or a pair of them."""
        alone = [[row] for row in range(len(self.asked))]
        units = whole_pairs(self.asked) if self.metric == "accuracy_pairs" else alone
        return sorted(units, key=lambda rows: source_of(self.asked[rows[0]]))

    @cached_property
    def _bootstrap(self) -> tuple[Bootstrap, np.ndarray]:
        firsts, weights = [rows[0] for rows in self._units], official_weights(self.asked)
        return Bootstrap([source_of(self.asked[row]) for row in firsts]), np.take(weights, firsts)

    def _by_unit(self, right: Sequence[float]) -> np.ndarray:
        return np.array([math.prod(right[row] for row in rows) for rows in self._units])

    def estimate(self, right: Sequence[float]) -> Estimate:
        """Return the official figure, from how likely each question is to be right."""
        bootstrap, weights = self._bootstrap
        return bootstrap.weighted_rate(self._by_unit(right), weights)

    def difference(self, first: Sequence[float], second: Sequence[float]) -> Estimate:
        """Return how far one model's official figure is above another's, on the same resamples."""
        bootstrap, weights = self._bootstrap
        halved = (self._by_unit(first) - self._by_unit(second) + 1) / 2
        found = bootstrap.weighted_rate(halved, weights)
        value, low, high = (round(2 * x - 100, 9) for x in (found.value, found.low, found.high))
        return replace(found, value=value, low=low, high=high)

    def baselines(self) -> dict[str, Estimate]:
        """Return chance, and the blind baselines. Each learns from the other sources' questions."""
        found, records = {}, self.file.records
        if any(chances := list(map(baselines.chance, self.asked))):
            found["chance"] = self.estimate(chances)
        methods = baselines.suited(all(record.options for record in records))
        with progress(f"Blind baselines of {self.name}", len(methods), transient=True) as show:
            for done, (name, method) in enumerate(methods.items(), 1):
                guesses = baselines.predict(method, None, records)
                found[name] = self.estimate(self.right({guess.id: guess for guess in guesses}))
                show(done)
        if all(chances) and found["blind"].high < found["chance"].value:
            warnings.warn(
                f"The blind baselines of {self.name} are below chance, as where videos are "
                "copies with reworded questions. A blind model can score more than they show. "
                "Say which videos share a source with --column source=NAME.",
                stacklevel=2,
            )
        return found
