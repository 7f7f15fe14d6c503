"""The mmengine metric around the scoring functions."""

import warnings
from collections.abc import Sequence
from typing import Any

from mmengine.dist import collect_results
from mmengine.evaluator import BaseMetric

from mmvqa.evaluation.intervals import accuracy_context
from mmvqa.evaluation.scoring import score, score_notes
from mmvqa.io.predictions import Prediction, dump_row, write_dump
from mmvqa.io.records import Record
from mmvqa.messages import printable
from mmvqa.registry import METRICS

__all__ = ["VQAMetric"]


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
        # One result per sample, so that mmengine can trim what the sampler repeated.
        self.results += [(sample["record"], sample["prediction"]) for sample in data_samples]
        self._places += [sample.get("index", 0) for sample in data_samples]

    def evaluate(self, size: int) -> dict[str, float]:
        self._places = collect_results(self._places, size, "gpu") or []
        try:
            return super().evaluate(size)
        finally:
            self._places = []

    def compute_metrics(self, results: list[tuple[Record, Prediction]]) -> dict[str, float]:
        if len(self._places) == len(results):  # The dataset's order, whatever the sampler's.
            results = [
                results[row] for row in sorted(range(len(results)), key=self._places.__getitem__)
            ]
        predictions = {prediction.id: prediction for _, prediction in results}
        if self.dump is not None:
            rows = {prediction.id: dump_row(prediction, record) for record, prediction in results}
            write_dump(self.dump, list(rows.values()))
        records = [record for record, _ in results]
        scores = score(records, predictions, count=self.count)
        for note in score_notes(records, predictions) if self.interval else ():
            warnings.warn(note, stacklevel=2)
        if self.interval and "accuracy" in scores:
            scores |= accuracy_context(records, predictions, self.count)
            scores |= (self.dataset_meta or {}).get("baselines", {})
        # A name holds a question type, which is the user's text, and the logger prints it.
        return {printable(name, 1000): value for name, value in scores.items()}
