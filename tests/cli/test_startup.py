"""What a new process does, and leaves undone, before its first answer."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import constants

from mmvqa.models.encoders import pretrained
from tests.videos import write_video

ASK = """
import gc, sys
from mmvqa.cli import main
assert main(sys.argv[1:]) == 0 and gc.isenabled()
assert not {"peft", "pooch", "transformers.trainer_utils"} & sys.modules.keys()

import torch
from mmengine.optim import build_optim_wrapper
from transformers import Adafactor
settings = dict(optimizer=dict(type="Adafactor", clip_threshold=2.0))
built = build_optim_wrapper(torch.nn.Linear(1, 1), settings).optimizer
assert type(built) is Adafactor and built.defaults["clip_threshold"] == 2
"""


def test_ask_speaks_first_scans_its_video_and_imports_no_trainer(tiny, tmp_path, cache_dir):
    video = write_video(tmp_path / "v.mp4", np.zeros((5, 32, 32, 3), np.uint8))
    words = "ask", tiny("blip"), video, "who?", "--evidence-model", tiny("siglip")
    done = subprocess.run([sys.executable, "-c", ASK, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith(f"Loading {tiny('blip')}...\n") and "Answer" in done.stdout
    assert len([*cache_dir.glob("v1/frames/*")]) == 1


UNTIL_TORCH = """
import os, sys
sys.addaudithook(lambda event, about: event == "import" and about[0] == "torch" and os._exit(7))
from mmvqa.cli import main
main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    "command",
    [
        "ask model --table q.csv --out a.csv",
        "find --table q.csv --out a.csv",
        "find dog videos",
        "test model --ann q.csv",
        "eval model --ann q.csv --out results",
        "audit model --ann q.csv",
        "repair model --ann q.csv --out fixed.json",
        "train erm_gcn_planted",
    ],
)
def test_a_command_speaks_before_it_imports_torch(command, tmp_path):
    words = sys.executable, "-c", UNTIL_TORCH, *command.split()
    done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 7 and done.stderr.startswith("Loading ")


@pytest.mark.parametrize(
    ("more", "latest", "revision", "asks"),
    [
        (["README.md", "onnx/config.json", "merges.txt", "tf_model.h5"], "a", None, False),
        ([], "a", "a" * 40, False),
        ([], "b", None, True),
        ([], "a", "b" * 40, True),
        (["special_tokens_map.json"], "a", None, True),
        (["additional_chat_templates/tools.jinja"], "a", None, True),
        (["model-2.safetensors"], "a", None, True),
    ],
)
def test_the_hub_is_asked_for_files_unless_all_of_the_latest_are_there(
    more, latest, revision, asks, tiny, tmp_path, monkeypatch
):
    home = tmp_path / "models--lab--blip"
    snapshot = shutil.copytree(tiny("blip"), home / "snapshots" / ("a" * 40))
    (home / "refs").mkdir(), (home / "refs" / "main").write_text("a" * 40)
    files = [SimpleNamespace(rfilename=n) for n in [*(f.name for f in snapshot.iterdir()), *more]]
    listed = SimpleNamespace(sha=latest * 40, siblings=files)
    monkeypatch.setattr(pretrained, "_hub_answers", lambda name: listed)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with pretrained.hub_access("lab/blip", revision):
        assert constants.HF_HUB_OFFLINE is not asks
    assert not constants.HF_HUB_OFFLINE
