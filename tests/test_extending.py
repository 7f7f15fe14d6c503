"""The examples in docs/guides/extending.md work as they are written."""

import json
import re
import sys
from importlib import import_module
from pathlib import Path

import httpx
import pytest

from mmvqa import apis
from mmvqa.cli import build_parser, main
from mmvqa.cli.model_flags import inferencer_from
from mmvqa.registry import DATASETS, MODELS, TRANSFORMS
from mmvqa.testing import check_backbone, check_method, check_reader
from tests.app_server import served
from tests.toy import COLORS, SPLITS, toy_config, write_color_video
from tests.tuning import CHOICES, consistent, losses

PAGE = Path(__file__).parents[1] / "docs/guides/extending.md"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    files = dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", PAGE.read_text(), re.S))
    for name, source in files.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in files:
        sys.modules.pop(name, None)
    for registry in (DATASETS, MODELS, TRANSFORMS):
        for name in [n for n, cls in registry.module_dict.items() if cls.__module__ in files]:
            del registry.module_dict[name]


def test_the_reader_works_under_every_command(folder, capsys):
    rows = [f"v{n}.mp4,what color is it?,{list(COLORS)[n % 3]}" for n in range(6)]
    (ann := folder / "test.csv").write_text("\n".join(["video,question,answer", *rows]))
    videos = [write_color_video(folder / f"v{n}.mp4", n) for n in range(6)]

    def words(command, *rest):
        flags = "--no-evidence", "--imports", "my_reader"
        return list(map(str, [command, "StrongestColor", *rest, *flags]))

    assert main(words("ask", videos[1], "what color is it?")) == 0
    assert "Green." in capsys.readouterr().out
    assert main(words("test", "--ann", ann, "--work-dir", folder)) == 0
    assert json.loads((folder / "metrics.json").read_text())["accuracy"] == 100
    assert main(words("audit", "--ann", ann, "--out", folder / "audit")) == 0
    (model,) = json.loads((folder / "audit/audit.json").read_text())["models"]
    assert (model["name"], model["accuracy"]["value"]) == ("StrongestColor", 100)
    with served(inferencer_from(build_parser().parse_args(words("serve")))) as address:
        form = dict(data={"question": "which?", "options": '["red", "blue"]'}, trust_env=False)
        found = httpx.post(f"{address}ask", files={"video": videos[2].read_bytes()}, **form)
        assert httpx.get(f"{address}page/model", trust_env=False).json()["name"] == "StrongestColor"
    assert found.json()["predictions"][0]["prediction_index"] == 1
    check_reader("mmvqa.StrongestColor")
    assert (
        apis.VideoQAInferencer(folder / "rgb.py")(videos[0], "?")["predictions"][0]["reply"] == "R."
    )


def test_the_backbone_and_the_method_work_together(folder):
    backbone = apis.load_config(folder / "bag_planted.py").model.backbone
    method = apis.load_config(folder / "half_planted.py").model
    check_backbone(backbone, methods=[method])
    check_method(method, backbones=())


def test_the_intervention_gives_versions_to_agree_on(folder, tiny):
    import_module("my_intervention")
    assert losses(consistent(tiny, "mmvqa.Politely"), CHOICES)["loss_consistency"] > 0


def test_the_dataset_and_the_transform_train_a_model(folder):
    for split, numbers in SPLITS.items():
        quiz = {f"v{n}": [["what color?", list(COLORS)[n % 3]]] for n in numbers}
        (folder / f"quiz_{split}.json").write_text(json.dumps(quiz))
        for n in numbers:
            write_color_video(folder / f"v{n}.mp4", n)
    cfg = toy_config(folder, folder / "work", folder / "igv_quiz.py", epochs=1)
    assert apis.test(cfg, apis.train(cfg))["total"] == len(SPLITS["test"])
    dataset = DATASETS.build(apis.prepare_config(cfg).train_dataloader.dataset)
    items = [dataset[0] for _ in range(50)]
    lengths = {(len(item["inputs"]), len(item["data_samples"].clip_times)) for item in items}
    assert lengths == {(2, 2), (3, 3), (4, 4)}
