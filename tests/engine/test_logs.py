"""What a run writes to its log and to TensorBoard."""

import json

from mmvqa import apis
from mmvqa.evaluation.metrics import VQAMetric
from tests import jobs


def test_a_figure_is_logged_only_for_the_epochs_that_gave_it(toy, tmp_path, monkeypatch):
    epochs = iter([{"failed": 3}, {}, {"failed": 1}])
    monkeypatch.setattr(VQAMetric, "compute_metrics", lambda *_: {"accuracy": 50} | next(epochs))
    apis.train(jobs.quick_config(toy, tmp_path, "erm_gcn-small_msvd", 3))

    lines = next(tmp_path.glob("*/vis_data/scalars.json")).read_text().splitlines()
    validations = [line for line in map(json.loads, lines) if "lr" not in line]
    assert [line.get("failed") for line in validations] == [3, None, 1]
    assert next(tmp_path.glob("*/*.log")).read_text().count("failed: ") == 2
