"""The examples in docs/guides/extending.md work as they are written."""

import json
import re
import sys
from pathlib import Path

import pytest

from mmvqa import apis
from mmvqa.registry import DATASETS, MODELS, TRANSFORMS
from mmvqa.testing import check_backbone, check_method
from tests.toy import COLORS, SPLITS, toy_config, write_color_video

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


def test_the_backbone_and_the_method_work_together(folder):
    backbone = apis.load_config(folder / "bag_planted.py").model.backbone
    method = apis.load_config(folder / "half_planted.py").model
    check_backbone(backbone, methods=[method])
    check_method(method, backbones=())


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
