"""The projects' classes stand for a user's own, which every command must take."""

import json
from importlib import import_module
from pathlib import Path

import pytest

from mmvqa import apis
from tests import jobs

PARTS = {
    "amu": {"model.backbone": dict(_delete_=True, type="mmvqa.AMU", hidden_channels=8)},
    "hcrn": {"model.backbone": dict(_delete_=True, type="mmvqa.HCRN", hidden_channels=8)},
    "hme": {"model.backbone": dict(_delete_=True, type="mmvqa.HME", hidden_channels=8)},
    "example_project": {"model.backbone": dict(_delete_=True, type="mmvqa.GuidedAttention")},
    "eigv": {"model.type": "mmvqa.EIGV", "model.grounding": dict(type="mmvqa.GroundingHead")},
}
PROJECTS = Path(__file__).parents[2].glob("projects/*/__init__.py")


@pytest.mark.filterwarnings("ignore:.* was trained on")  # The toy repeats its videos.
@pytest.mark.parametrize("project", sorted(path.parent.name for path in PROJECTS))
def test_a_trained_project_answers_alike_in_test_ask_and_audit(project, toy, tmp_path):
    import_module(f"projects.{project}")
    cfg = jobs.quick_config(toy, tmp_path / "run", "erm_gcn-small_msvd", 1, PARTS[project])
    checkpoint = apis.train(cfg)
    metrics = apis.test(cfg, checkpoint, dump=tmp_path / "dump.jsonl")
    tested = json.loads((tmp_path / "dump.jsonl").read_text().splitlines()[0])

    video = toy / "YouTubeClips" / f"-clip_{tested['video']}.avi"
    (asked,) = apis.VideoQAInferencer(checkpoint)(video, tested["question"])["predictions"]
    assert asked["prediction"] == tested["prediction"]

    settings = dict(ann=toy / "test_qa.json", videos=video.parent, scenes="colors")
    found = apis.audit({project: checkpoint}, out=tmp_path / "audit", **settings)
    assert found["models"][0]["accuracy"]["value"] == pytest.approx(metrics["accuracy"])
