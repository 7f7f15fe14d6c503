"""What earlier releases stored must still open. Never regenerate a fixture: add a folder."""

import json
import pkgutil
import shutil
from importlib import import_module
from pathlib import Path

import pytest
import torch

import mmvqa
from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint, saved_config
from mmvqa.cli import main
from mmvqa.io import read_frames
from mmvqa.io.annotations import read_annotations
from mmvqa.models.encoders import FeatureExtractor
from tests.release import write_index
from tests.release.write_fixtures import METHODS, audit, config

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIRST = FIXTURES / "format1"


def stored(pattern):
    return pytest.mark.parametrize(
        "path",
        sorted(FIXTURES.glob(f"format*/{pattern}")),
        ids=lambda path: str(path.relative_to(FIXTURES)),
    )


def checkpoint_version(path):
    return torch.load(path, weights_only=True)["meta"]["mmvqa"]["format_version"]


def folder_version(path):
    return int(path.relative_to(FIXTURES).parts[0].removeprefix("format"))


# For each module that has a FORMAT_VERSION: the fixtures it needs, and how to tell their version.
FORMATS = {
    "mmvqa.audit.run": (["audit.json"], lambda p: json.loads(p.read_text())["format_version"]),
    "mmvqa.checkpoints.format": (
        [*(f"methods/{method}.pth" for method in METHODS), "stopped/*.pth"],
        checkpoint_version,
    ),
    "mmvqa.checkpoints.repair_file": (
        ["repaired/*.json"],
        lambda path: json.loads(path.read_text())["format_version"],
    ),
    "mmvqa.comparison.results": (
        ["results.json"],
        lambda path: json.loads(path.read_text())["format_version"],
    ),
    "mmvqa.features.index": (["index"], folder_version),
    "mmvqa.io.cache.store": (["cache/v*"], lambda path: int(path.name[1:])),
    "mmvqa.io.predictions": (["predictions.jsonl"], folder_version),
}


def test_every_version_of_every_format_has_its_fixtures():
    modules = map(import_module, (m.name for m in pkgutil.walk_packages(mmvqa.__path__, "mmvqa.")))
    latest = {m.__name__: m.FORMAT_VERSION for m in modules if hasattr(m, "FORMAT_VERSION")}
    assert latest.keys() == FORMATS.keys()
    for module, (patterns, version_of) in FORMATS.items():
        for pattern in patterns:
            found = {version_of(path) for path in FIXTURES.glob(f"format*/{pattern}")}
            assert found == set(range(1, latest[module] + 1)), (module, pattern)


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_holds(now, before, tolerance=1e-4, place=""):
    """Check that everything stored is still there, with its value. More may have been added."""
    if isinstance(before, dict):
        assert before.keys() <= now.keys(), place
        for key, value in before.items():
            assert_holds(now[key], value, tolerance, f"{place}.{key}")
    elif isinstance(before, list):
        assert len(now) == len(before), place
        for number, pair in enumerate(zip(now, before, strict=True)):
            assert_holds(*pair, tolerance, f"{place}.{number}")
    else:
        assert now == pytest.approx(before, abs=tolerance), place


@stored("cache")
def test_a_stored_cache_is_used_and_gives_the_stored_predictions(
    path, tmp_path, cache_dir, monkeypatch
):
    folder = path.parent
    shutil.copytree(path, cache_dir)
    monkeypatch.delattr(FeatureExtractor, "extract")
    saved = saved_config(read_checkpoint(folder / "model.pth"))
    cfg = apis.load_config("igv_gcn_msvd", data_root=folder, work_dir=tmp_path)
    cfg.model, cfg.features = saved["model"], saved["features"]
    apis.test(cfg, folder / "model.pth", ann=folder / "questions.csv", dump=tmp_path / "now.jsonl")
    assert_holds(rows(tmp_path / "now.jsonl"), rows(folder / "predictions.jsonl"))


@stored("methods/*.pth")
def test_a_stored_checkpoint_tests_and_answers_as_it_did(path, tmp_path):
    data, before = FIRST / "data", rows(path.with_suffix(".jsonl"))
    apis.test(config(path.stem, data, tmp_path), path, dump=tmp_path / "now.jsonl")
    assert_holds(rows(tmp_path / "now.jsonl"), before)

    records = read_annotations(data / "test.csv")
    videos, questions = [data / f"{r.video}.mp4" for r in records], [r.question for r in records]
    asked = json.loads(json.dumps(apis.VideoQAInferencer(path)(videos, questions)["predictions"]))
    kept = [{k: v for k, v in row.items() if k not in ("id", "video")} for row in before]
    assert_holds(asked, kept)


@stored("stopped/*.pth")
def test_a_stopped_run_resumes_to_the_end_that_it_would_have_had(path, tmp_path):
    shutil.copy(path, tmp_path)
    cfg = config("igv-sparse", FIRST / "data", tmp_path)
    cfg.resume = "auto"
    apis.train(cfg)
    (end,) = path.parent.glob("*.jsonl")
    apis.test(cfg, tmp_path / f"{end.stem}.pth", dump=tmp_path / "now.jsonl")
    assert not (tmp_path / "epoch_1.pth").exists(), "it started anew"
    assert_holds(rows(tmp_path / "now.jsonl"), rows(end), tolerance=2e-3)


@stored("methods/igv-sparse.pth")
def test_a_stored_checkpoint_starts_a_new_run(path, tmp_path):
    cfg = config("igv-sparse", FIRST / "data", tmp_path)
    cfg.load_from, cfg.train_cfg.max_epochs = str(path), 1
    weights = (read_checkpoint(file)["state_dict"] for file in (path, apis.train(cfg)))
    assert next(weights).keys() == next(weights).keys()


@stored("methods/*.jsonl")
def test_stored_predictions_are_scored(path, capsys):
    ann = FIRST / "data" / "test.csv"
    assert main(["score", str(path), "--ann", str(ann), "--json"]) == 0
    pairs = zip(rows(path), read_annotations(ann), strict=True)
    right = [row["prediction"] == record.answer for row, record in pairs]
    assert json.loads(capsys.readouterr().out)["accuracy"] == pytest.approx(100 * sum(right) / 6)


@stored("audit.json")
def test_an_audit_still_has_every_stored_figure_under_its_key(path, tmp_path, monkeypatch):
    before = json.loads(path.read_text())
    monkeypatch.chdir(path.parent)
    now = audit([source["path"] for source in before["checkpoints"].values()], "data", tmp_path)
    assert now["findings"] and now["findings"][0].keys() >= before["findings"][0].keys()
    sentences = ("mmvqa", "summary", "findings", "notes")  # These may be put in other words.
    assert before.keys() <= now.keys()
    assert_holds(now, {key: value for key, value in before.items() if key not in sentences})


@stored("index")
def test_a_stored_index_is_used_as_it_is(path, cache_dir, monkeypatch):
    shutil.copytree(path, cache_dir / "v1" / "index")
    for method in ("embed_frames", "embed_together"):
        monkeypatch.delattr(write_index.Encoder, method)
    frames, text = write_index.tracks(path.parent)
    colour = read_frames(path.parent / "clip.mp4", [0]).mean((0, 1, 2)) / 255
    assert frames.vectors[0] == pytest.approx(colour, abs=0.02) and frames.spans[0, 0] == 0
    assert text.vectors.tolist() == [[5], [13]]
