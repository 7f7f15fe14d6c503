"""What earlier releases stored must still open. Never regenerate a fixture: add a folder."""

import json
import shutil
from pathlib import Path

import pytest

from mmvqa import apis
from mmvqa.engine.checkpoint import read_checkpoint, saved_config
from mmvqa.io.annotations import read_annotations
from mmvqa.io.cache.store import FORMAT_VERSION
from mmvqa.models.encoders import FeatureExtractor

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_checkpoint_and_cache_give_the_stored_predictions(
    version, tmp_path, cache_dir, monkeypatch
):
    folder = FIXTURES / f"format{version}"
    shutil.copytree(folder / "cache", cache_dir)
    monkeypatch.delattr(FeatureExtractor, "extract")
    saved = saved_config(read_checkpoint(folder / "model.pth"))
    cfg = apis.load_config("igv_gcn_msvd", data_root=folder, work_dir=tmp_path)
    cfg.model, cfg.features = saved["model"], saved["features"]
    apis.test(cfg, folder / "model.pth", ann=folder / "questions.csv", dump=tmp_path / "now.jsonl")

    now, stored = (
        [json.loads(line) for line in path.read_text().splitlines()]
        for path in (tmp_path / "now.jsonl", folder / "predictions.jsonl")
    )
    assert len(stored) == len(read_annotations(folder / "questions.csv"))
    for found, expected in zip(now, stored, strict=True):
        for key in ("id", "prediction", "confidence", "clip_scores", "span"):
            assert found[key] == pytest.approx(expected[key], abs=1e-4)
