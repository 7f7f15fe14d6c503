"""The mmengine metric around the scoring functions."""

import warnings
from collections.abc import Sequence
from itertools import starmap, zip_longest
from typing import Any

from mmengine.dist import broadcast_object_list, gather_object, is_main_process
from mmengine.evaluator import BaseMetric

from mmvqa.evaluation.intervals import accuracy_context
from mmvqa.evaluation.scoring import score, score_notes
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.records import Record
from mmvqa.messages import printable
from mmvqa.registry import METRICS

__all__ = ["VQAMetric"]


def _collected(items: list[Any], size: int) -> list[Any]:
    """Return all ranks' items on rank 0, one from each in turn, less what a sampler repeated."""
    turns = zip_longest(*gather_object(items) or ())
    return [item for turn in turns for item in turn if item is not None][:size]


@METRICS.register_module()
class VQAMetric(BaseMetric):
    """Accuracy overall and per type, and grounding scores where there are spans.

    Args:
        count: The answers are counts; also report their mean squared error.
        dump: Write every prediction to this file: a table by its suffix, or else JSON Lines.
        prefix: Put before each metric's name.
        interval: Also give the accuracy's 95% interval, and the commonest answer's accuracy, and
            warn of what may have lowered it.
    """

    default_prefix = ""
    results: list[Any]

    def __init__(
        self,
        count: bool = False,
        dump: str | None = None,
        prefix: str | None = None,
        interval: bool = False,
    ) -> None:
        # "gpu" means through the process group, on any device. "cpu" needs a shared disk.
        super().__init__(collect_device="gpu", prefix=prefix)
        self.count, self.dump, self.interval = count, dump, interval
        self._places: list[int] = []

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        # One result per sample, so that what the sampler repeated can be trimmed.
        self.results += [(sample["record"], sample["prediction"]) for sample in data_samples]
        self._places += [sample.get("index", 0) for sample in data_samples]

    def evaluate(self, size: int) -> dict[str, float]:
        """Unlike mmengine's, this takes ranks with any numbers of results."""
        results, self._places = _collected(self.results, size), _collected(self._places, size)
        try:
            message: list[Any] = [self.compute_metrics(results) if is_main_process() else None]
        finally:
            self.results, self._places = [], []
        broadcast_object_list(message)
        return {f"{self.prefix}/" * bool(self.prefix) + k: v for k, v in message[0].items()}

    def compute_metrics(self, results: list[tuple[Record, Prediction]]) -> dict[str, float]:
        if len(self._places) == len(results):  # The dataset's order, whatever the sampler's.
            results = [
                results[row] for row in sorted(range(len(results)), key=self._places.__getitem__)
            ]
        predictions = {prediction.id: prediction for _, prediction in results}
        if self.dump is not None:
            distinct = {prediction.id: (prediction, record) for record, prediction in results}
            write_dump(self.dump, starmap(dump_row, distinct.values()))
        records = [record for record, _ in results]
        scores = score(records, predictions, count=self.count)
        for note in score_notes(records, predictions) if self.interval else ():
            warnings.warn(note, stacklevel=2)
        if self.interval and "accuracy" in scores:
            scores |= accuracy_context(records, predictions, self.count)
            scores |= (self.dataset_meta or {}).get("baselines", {})
        # A name holds a question type, which is the user's text, and the logger prints it.
        return {printable(name, 1000): value for name, value in scores.items()}
