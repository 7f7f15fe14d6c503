"""Every shipped config loads and builds, and each benchmark's trains on real rows."""

import shutil
from pathlib import Path

import pytest
import torch
from mmengine.hub import get_config
from modelindex import load

from mmvqa import apis
from mmvqa.config.splits import dataset_configs
from mmvqa.io.annotations import read_annotations
from mmvqa.registry import DATASETS, HOOKS, MODELS
from tests.models.tiny import RECORDS
from tests.toy import pixel_config, toy_config, write_color_video, write_tiny_bert
from tests.tuning import FAMILIES

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("[!_]*/*.py"))
ZERO_SHOT = [path for path in CONFIGS if path.parent.name == "zeroshot"]
TRAINED = [path for path in CONFIGS if path not in ZERO_SHOT]
METHODS = {"erm": "ERM", "igv": "IGV", "igv-sparse": "SparseIGV", "confounder": "Confounder"}
METHODS |= {"confounder-sparse": "SparseIGVConfounder", "igv-options": "Consistency"}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write_tiny_bert(tmp_path_factory.mktemp("bert"))


@pytest.mark.parametrize("path", ZERO_SHOT, ids=lambda path: path.stem)
def test_a_zero_shot_config_names_its_model_and_its_dataset(path):
    cfg, (_, model, dataset) = apis.load_config(path.stem), path.stem.split("_")
    assert model in (cfg.model.reader or cfg.model.evidence).name.lower()
    assert DATASETS.get(cfg.test_dataloader.dataset.type).__name__.lower().startswith(dataset)


@pytest.mark.parametrize("path", TRAINED, ids=lambda path: path.stem)
def test_a_shipped_config_builds_what_its_name_says(path, bert, tiny):
    cfg = apis.load_config(path.stem)
    method, backbone, dataset = path.stem.split("_")
    if backbone in FAMILIES:
        cfg.model.backbone.name, cfg.model.head.type = tiny(backbone), "ReplyHead"
        widths = [FAMILIES[backbone][1]]
        if "matcher" in cfg.model:
            cfg.model.matcher.name, widths = tiny("siglip"), [*widths, 16]
        model, backbone = (
            MODELS.build(cfg.model | dict(video_channels=widths)),
            FAMILIES[backbone][0],
        )
    else:
        if "name" in cfg.model.text_encoder:
            cfg.model.text_encoder.name = bert
        if cfg.model.head.type == "auto":
            cfg.model.head.type = "OpenEndedHead"
        for part in (cfg.model.head, cfg.model.text_encoder):
            part.update(MODELS.get(part.type).derive(RECORDS, part))
        if is_violet := backbone.startswith("violet"):  # Its Swin cannot be built without values.
            pytest.importorskip("mmaction")
            cfg.model.backbone.num_layers = cfg.model.confounders.num_layers = 1
        with torch.device("cpu" if is_violet else "meta"):
            model = MODELS.build(cfg.model | dict(video_channels=[8, 8]))
    assert type(model).__name__ == METHODS.get(method, METHODS[method.split("-")[0]])
    assert type(model.backbone).__name__.lower().startswith(backbone.split("-")[0].lower())
    for split, settings in dataset_configs(cfg):
        assert settings.split == ("train" if "video_range" in settings else split)
        assert DATASETS.get(settings.type).__name__.lower().startswith(dataset.split("-")[0])
    hooks = [type(HOOKS.build(hook)).__name__ for hook in cfg.get("custom_hooks", ())]
    assert ("GroundingScheduleHook" in hooks) == ("sparse" in method)
    assert ("ConfounderDropoutHook" in hooks) == ("confounder" in method)


def test_the_model_index_lists_every_config():
    models = load(str(CONFIGS[0].parents[2] / "model-index.yml")).models
    assert sorted((model.name, Path(model.config).name) for model in models) == sorted(
        (path.stem, path.name) for path in CONFIGS
    )
    assert get_config("mmvqa::igv/igv_gcn_msvd.py").model.type == "mmvqa.IGV"


def test_epochs_stretch_the_schedules(tmp_path):
    (tmp_path / "steps.py").write_text(
        "train_cfg = dict(max_epochs=10, val_begin=6)\n"
        "param_scheduler = [dict(end=1, convert_to_iter_based=True), "
        "dict(begin=2, end=10, milestones=[4, 8]), dict(begin=4, end=5, T_max=1)]"
    )
    cfg = apis.load_config(tmp_path / "steps.py", epochs=5)
    assert cfg.train_cfg == dict(max_epochs=5, val_begin=3)
    assert cfg.param_scheduler == [
        dict(end=0.5, convert_to_iter_based=True),
        dict(begin=1, end=5, milestones=[2, 4]),
        dict(begin=2, end=3, T_max=1),
    ]


def excerpt(source, target, suffix=".mp4", rows=12, **settings):
    """Copy a file's first rows, with a generated video for each."""
    target.write_bytes(b"".join(source.read_bytes().splitlines(keepends=True)[: rows + 1]))
    for number, record in enumerate(read_annotations(target)):
        write_color_video(target.parent / "videos" / f"{record.video}{suffix}", number, **settings)


@pytest.mark.parametrize("path", [p for p in TRAINED if "next" in p.stem], ids=lambda p: p.stem)
def test_next_configs_train_on_real_rows(real_data, tmp_path, bert, path):
    source = real_data / path.stem.split("_")[-1]
    for split, file in dict(train="val", val="val", test="test").items():
        excerpt(source / f"{file}.csv", tmp_path / f"{split}.csv")
    for spans in source.glob("gsub_*"):
        shutil.copy(spans, tmp_path)
    text = dict(_delete_=True, **apis.load_config(path).model.text_encoder) | dict(name=bert)
    options = {"model.text_encoder": text, "model.backbone.fusion": dict(rank=1)}
    if path.stem.startswith("igv_"):
        options["model.grounding.hidden_channels"] = 4
    cfg = toy_config(tmp_path, tmp_path / "work", path, epochs=1, options=options)
    metrics = apis.test(cfg, apis.train(cfg))
    assert (metrics["total"], metrics["missing"]) == (12, 0)
    assert "accuracy/causal" in metrics
    assert ("acc_gqa" in metrics) == ("nextgqa" in path.stem)


@pytest.mark.parametrize("path", [p for p in CONFIGS if "tgif" in p.stem], ids=lambda p: p.stem)
def test_tgif_configs_train_on_real_rows_and_gifs(real_data, tmp_path, path):
    task = apis.load_config(path).test_dataloader.dataset.task
    assert task.startswith(path.stem.split("-")[-1])
    source = real_data / "tgif" / f"Test_{task}_question.csv"
    for part in ("Train", "Test"):
        target = tmp_path / source.name.replace("Test", part)
        excerpt(source, target, ".gif", codec="gif", pix_fmt="rgb8")
    cfg = pixel_config(tmp_path, tmp_path / "work", path, epochs=1)
    metrics = apis.test(cfg, apis.train(cfg), dump=tmp_path / "out")
    assert (metrics["total"], metrics["missing"], "mse" in metrics) == (12, 0, task == "count")
    is_open = '"prediction_index": null' in (tmp_path / "out").read_text()
    assert is_open == (task in ("count", "frameqa"))


@pytest.mark.parametrize("method", ["igv", "igv-sparse"])
@pytest.mark.parametrize("options", ["", "red | green | blue"])
def test_a_table_of_ones_own_picks_its_task(tmp_path, options, method):
    rows = ["Video;Question;Answer" + ";Options" * bool(options)]
    for n in range(10):
        write_color_video(tmp_path / "clips" / f"my clip {n}.mp4", n)
        answer = ["red", "green", "blue"][n % 3]
        rows.append(f"my clip {n};Which colour?;{answer}" + f";{options}" * bool(options))
    (tmp_path / "questions.csv").write_text("\r\n".join(rows), encoding="utf-16")
    cfg = toy_config(tmp_path, tmp_path / "work", f"{method}_gcn-small_custom")
    assert apis.test(cfg, apis.train(cfg), dump=tmp_path / "work" / "out")["total"] == 1
    assert ('"prediction_index": null' in (tmp_path / "work" / "out").read_text()) != bool(options)
