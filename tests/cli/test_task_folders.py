"""`test`, `audit` and `repair` take a folder of task files, with videos as downloaded."""

import json
import sys

import pytest

from mmvqa.cli import main
from mmvqa.io.annotations import read_annotations
from mmvqa.registry import MODELS
from tests.toy import COLORS, write_color_video

READER = """
import numpy as np
from mmvqa.models.pretrained import Reader, Reply
from mmvqa.registry import MODELS

@MODELS.register_module()
class NeverBlue(Reader):
    def generate(self, frames, questions):
        means = np.mean([frame.pixels for frame in frames], axis=(0, 1, 2))
        return [Reply(("red", "green", "red")[means.argmax()]) for question in questions]
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Both tasks have a v0.mp4. One is right for 4 of 6 videos, and the other for its one."""
    (tmp_path / "never_blue.py").write_text(READER)
    monkeypatch.syspath_prepend(tmp_path)
    (ann := tmp_path / "data/json").mkdir(parents=True)
    tasks = {
        "action_count": ("perception/videos", range(6)),
        "moving_count": ("clevrer/video_validation", [1]),
    }
    for task, (folder, numbers) in tasks.items():
        rows = [dict(video="none.mp4", activity="jumps")]
        for place, number in enumerate(numbers):
            write_color_video(tmp_path / f"data/video/{folder}/v{place}.mp4", number)
            asked = dict(video=f"v{place}.mp4", question="What color?", candidates=list(COLORS))
            rows.append(asked | dict(answer=list(COLORS)[number % 3]))
        (ann / f"{task}.json").write_text(json.dumps(rows))
    flags = "--ann", ann, "--videos", ann.parent, "--skip-bad-rows", "--no-evidence"
    yield lambda name, *more: main(
        list(map(str, [name, "NeverBlue", *more, *flags, "--imports", "never_blue"]))
    )
    sys.modules.pop("never_blue", None)
    MODELS.module_dict.pop("NeverBlue", None)


def test_test(command, tmp_path, capsys):
    assert command("test", "--work-dir", tmp_path / "work") == 0
    found = json.loads((tmp_path / "work/metrics.json").read_text())
    assert [found["accuracy"], found["accuracy_tasks"]] == pytest.approx([500 / 7, 500 / 6])
    shown = "".join(capsys.readouterr())
    assert "1 of 7 rows cannot be read" in shown and "lacks 18 of mvbench's 20 tasks" in shown


def test_audit(command, tmp_path, capsys):
    assert command("audit", "--out", tmp_path / "audit") == 0
    (model,) = json.loads((tmp_path / "audit/audit.json").read_text())["models"]
    assert model["accuracy"]["value"] == pytest.approx(500 / 7, abs=0.01)
    assert "1 of 7 rows cannot be read" in "".join(capsys.readouterr())
    hard = read_annotations(tmp_path / "audit/hard.jsonl")
    assert {(r.id.startswith(f"{r.task}/"), r.average) for r in hard} == {(True, "tasks")}


def test_repair(command, tmp_path, capsys):
    assert command("repair", "--out", tmp_path / "repaired.json") == 0
    shown = "".join(capsys.readouterr())
    assert "7 questions about 7 videos" in shown and "1 of 7 rows cannot be read" in shown
