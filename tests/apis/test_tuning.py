"""Fine-tuning through the Runner, with tiny random models."""

import json

import pytest

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint, saved_config
from mmvqa.checkpoints.validation import validate_part
from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.models.tuning import VisionTower
from mmvqa.registry import MODELS
from tests import jobs
from tests.toy import write_color_video
from tests.tuning import tuning_config

METHODS = ["erm", "igv", "igv-sparse", "confounder"]


@pytest.mark.parametrize("family", ["blip", "smolvlm"])
@pytest.mark.parametrize("method", METHODS)
def test_a_config_trains_tests_and_answers_alike(method, family, tiny, toy, tmp_path, monkeypatch):
    frames, forward = [], VisionTower.forward
    monkeypatch.setattr(VisionTower, "forward", lambda *args: frames.append(1) or forward(*args))
    cfg = tuning_config(tiny, f"{method}_{family}_msvd", toy, tmp_path / "work", epochs=2)
    checkpoint = apis.train(cfg)
    assert apis.test(cfg, checkpoint, dump=tmp_path / "out.jsonl")["total"] == 8
    assert len(frames) <= 16 * 2, "the tower runs once a video"

    saved = read_checkpoint(checkpoint)
    assert saved_config(saved)["model"]["backbone"]["name"] == tiny(family)
    assert all("lora_" in name for name in saved["state_dict"] if ".reader." in name)
    row = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    ask = apis.VideoQAInferencer(checkpoint)
    (found,) = ask(toy / "YouTubeClips" / "-clip_13.avi", row["question"])["predictions"]
    assert found["prediction"] == row["prediction"]
    assert list(found["span"] or ()) == (row["span"] or [])
    assert found["confidence"] == pytest.approx(row["confidence"], rel=0.01)


@pytest.mark.parametrize("method", ["erm", "igv-sparse"])
def test_a_table_with_options_trains_a_choice_and_is_audited(method, tiny, tmp_path):
    rows = ["video,question,answer,options"]
    for n in range(12):
        write_color_video(tmp_path / "data" / f"{n}.mp4", n)
        rows.append(f"{n},which colour?,{['red', 'green', 'blue'][n % 3]},red|green|blue")
    (tmp_path / "data" / "questions.csv").write_text("\n".join(rows))
    cfg = tuning_config(tiny, f"{method}_blip_custom", tmp_path / "data", tmp_path / "work")
    checkpoint = apis.train(cfg)
    apis.test(cfg, checkpoint, dump=tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["prediction_index"] in range(3)
    flags = ["--data-root", str(tmp_path / "data"), "--out", str(tmp_path / "audit")]
    assert main(["audit", str(checkpoint), *flags]) == 0


@pytest.mark.parametrize(("name", "ranks"), [("igv_blip_msvd", 1), ("igv-sparse_smolvlm_msvd", 2)])
def test_a_killed_run_resumes_exactly(name, ranks, tiny, toy, tmp_path):
    whole, killed = (tuning_config(tiny, name, toy, tmp_path / run, 2) for run in "ab")
    steps = 4 // ranks
    assert jobs.on_ranks(ranks, jobs.train, whole) == [0] * ranks
    assert all(jobs.on_ranks(ranks, jobs.train, killed, steps + 1))
    killed.resume = True
    assert jobs.on_ranks(ranks, jobs.train, killed) == [0] * ranks
    jobs.assert_same_run(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize("name", ["igv_blip_msvd", "confounder_smolvlm_msvd"])
def test_mixed_precision_trains(name, tiny, toy, tmp_path):
    cfg = tuning_config(tiny, name, toy, tmp_path / "work")
    cfg.dump(tmp_path / "config.py")
    assert main(["train", str(tmp_path / "config.py"), "--amp"]) == 0
    weights = read_checkpoint(tmp_path / "work" / "epoch_1.pth")["state_dict"]
    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)


def test_precomputed_features_are_refused(tiny, toy, tmp_path):
    cfg = tuning_config(tiny, "erm_blip_msvd", toy, tmp_path, options={"features.files": ["a.h5"]})
    with pytest.raises(UserError, match="its own vision tower"):
        apis.train(cfg)


def test_a_checkpoint_cannot_configure_a_processor(tiny):
    matcher = dict(type="mmvqa.ImageTextMatcher", name=tiny("siglip"), processor=dict(token="x"))
    with pytest.raises(UserError, match=r"matcher\.processor"):
        validate_part(dict(matcher=matcher), MODELS, "model", "a.pth")
