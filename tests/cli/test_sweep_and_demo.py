import csv
import json
import shlex
import statistics
import warnings
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

from mmvqa.apis import load_config, sweep
from mmvqa.cli import main
from mmvqa.datasets.planted import dataset
from mmvqa.visualization.plots import plot_comparison


@pytest.fixture(autouse=True)
def few_videos(monkeypatch):
    monkeypatch.setattr(dataset, "_SIZES", dict(train=8, val=4, test=5, ood=7))


def test_the_demo_writes_its_results_its_picture_and_its_report(tmp_path, capsys):
    assert main(["demo", "--seed", "3", "--out", str(tmp_path)]) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    assert {method: sorted(figures) for method, figures in results.items()} == {
        "erm": ["id", "ood"],
        "igv": ["id", "miou", "ood"],
        "igv-sparse": ["id", "miou", "ood"],
    }
    truth = (tmp_path / "data" / "scene_3" / "ood.jsonl").read_text().splitlines()
    guesses = next(tmp_path.glob("igv/*/ood.jsonl")).read_text().splitlines()
    pairs = zip(map(json.loads, truth), map(json.loads, guesses), strict=True)
    right = sum(record["answer"] == guess["prediction"] for record, guess in pairs)
    assert results["igv"]["ood"] == pytest.approx(100 * right / 7)
    printed = capsys.readouterr().out
    assert f"{results['igv-sparse']['miou']:.1f}" in printed
    assert Image.open(tmp_path / "evidence.png").width > 1000

    audited = json.loads((tmp_path / "audit.json").read_text())
    models = {model["name"]: model for model in audited["models"]}
    assert {name: model["accuracy"]["value"] for name, model in models.items()} == pytest.approx(
        {method: figures["ood"] for method, figures in results.items()}
    )
    miou = models["igv-sparse"]["grounding"]["scores"]["miou"]
    assert miou["value"] == pytest.approx(results["igv-sparse"]["miou"])
    assert str(tmp_path / "report.html") in printed
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text()

    line = shlex.split(printed.splitlines()[-1])
    assert main([*line[line.index("ask") :], "--json"]) == 0
    first = json.loads(next(tmp_path.glob("igv-sparse/*/ood.jsonl")).read_text().splitlines()[0])
    assert json.loads(capsys.readouterr().out)["prediction"] == first["prediction"]


def test_a_sweep_resumes_and_summarises(tmp_path, monkeypatch):
    trained, train = [], sweep.train

    def watch(cfg):
        trained.append((cfg.randomness.seed, cfg.train_dataloader.dataset.variant))
        if len(trained) == 3:
            raise KeyboardInterrupt
        return train(cfg)

    monkeypatch.setattr(sweep, "train", watch)
    command = ["sweep", "igv_gcn_planted", "--data-root", str(tmp_path), "--out", str(tmp_path)]
    command += ["--seeds", "1", "2", "--splits", "ood", "--vary", "dataset.variant=scene,none"]
    assert main([*command, "--epochs", "1"]) == 130
    assert main([*command, "--epochs", "1"]) == 0
    assert trained == [(1, "scene"), (1, "none"), (2, "scene"), (2, "scene"), (2, "none")]

    with (tmp_path / "results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["figure"] == "ood miou"]
    assert [row["dataset.variant"] for row in rows] == ["scene", "none"]
    runs = [json.loads(path.read_text())["ood"]["miou"] for path in tmp_path.rglob("scores.json")]
    values = [list(map(float, row["values"].split())) for row in rows]
    assert sorted(values[0] + values[1]) == pytest.approx(sorted(runs), abs=1e-3)
    assert float(rows[0]["mean"]) == pytest.approx(statistics.mean(values[0]), abs=1e-3)
    assert float(rows[0]["std"]) == pytest.approx(statistics.stdev(values[0]), abs=1e-3)
    assert Image.open(tmp_path / "results.png").format == "PNG"
    for row, by_seed in zip(rows, values, strict=True):
        folder = tmp_path / "igv_gcn_planted" / f"dataset.variant={row['dataset.variant']}"
        (scores,) = folder.glob("seed2_*/scores.json")
        assert json.loads(scores.read_text())["ood"]["miou"] == pytest.approx(by_seed[1], abs=1e-3)

    # A run is found where an earlier release kept it, too.
    scores.parent.rename(folder.with_name(scores.parent.name))
    assert main([*command, "--epochs", "1"]) == 0
    assert len(trained) == 5

    command.remove("2")  # The second seed.
    assert main([*command, "--epochs", "2"]) == 0
    assert len(trained) == 7


def test_no_value_takes_a_runs_folder_out_of_the_sweeps(tmp_path):
    varied = {"a.name": "../../x y", "sizes": [1, -2.5], "long": "é" * 300}
    run = Path(sweep.run_folder(tmp_path, "erm", load_config("erm_gcn_planted"), varied))
    run.mkdir(parents=True)
    names = run.resolve().relative_to(tmp_path.resolve()).parts[:-1]
    assert names == ("erm", "a.name=.._.._x_y", "sizes=1,-2.5", "long=" + "é" * 57)


@pytest.mark.parametrize(
    ("values", "marks"),
    [
        ([1, 2], ["Mean over seeds", "± 1 standard deviation", "One seed"]),
        ([1], ["Mean over seeds", "One seed"]),
    ],
)
def test_the_plots_legend_names_the_marks_that_it_has(tmp_path, monkeypatch, values, marks):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *args, **kwargs: drawn.append(figure))
    plot_comparison(tmp_path / "plot.png", [("erm", {"accuracy": values}), ("igv", {})])
    assert [text.get_text() for text in drawn[0].legends[0].get_texts()] == marks


@pytest.mark.filterwarnings("default:Failed")
def test_a_sweep_warns_in_one_plain_line(monkeypatch, capsys):
    monkeypatch.setattr("mmvqa.cli.sweep.run", lambda _: warnings.warn("Failed.", stacklevel=2))
    assert main(["sweep", "erm_gcn_planted"]) == 0
    assert capsys.readouterr().err == "warning: Failed.\n"
