"""Going on from a checkpoint with other settings, another method, or earlier defaults."""

import json
import shutil
import warnings

import pytest
import torch

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.cli import main
from mmvqa.engine import FiniteLossHook
from mmvqa.errors import UserError
from tests import jobs
from tests.videos import write_numbered


@pytest.fixture
def config(toy, tmp_path):
    def build(options=(), name="erm_gcn-small_msvd", work="run", epochs=1):
        return jobs.quick_config(toy, tmp_path / work, name, epochs, options)

    return build


def test_a_resume_refuses_what_the_checkpoint_would_overrule(config):
    apis.train(config())
    for options, message in [
        ({"optim_wrapper.optimizer.lr": 0.5}, "lr: 0.02 in training, 0.5 now"),
        ({"auto_scale_lr": dict(enable=True, base_batch_size=10)}, "(?s)0.01 now.*total batch"),
        ({"optim_wrapper.optimizer.weight_decay": 0.25}, "weight_decay"),
        (
            {"optim_wrapper.optimizer": dict(_delete_=True, type="SGD", lr=0.02, weight_decay=0)},
            "another optimizer",
        ),
        (
            {"param_scheduler": [dict(type="StepLR", step_size=1)]},
            "param_scheduler.0.type: .* in training, StepLR now",
        ),
        ({"features.num_clips": 2}, "num_clips: 4 in training, 2 now"),
    ]:
        with pytest.raises(UserError, match=message):
            apis.train(config({"resume": "auto", **options}, epochs=2))


def test_a_resume_warns_of_another_schedule_or_pipeline(config):
    def schedule(gamma):
        return {
            "resume": "auto",
            "param_scheduler": [dict(type="StepLR", step_size=1, gamma=gamma)],
        }

    apis.train(config(schedule(0.5)))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The resumed run")
        apis.train(config(schedule(0.5), epochs=2))
    cfg = config(schedule(0.1), epochs=3)
    cfg.train_dataloader.dataset.pipeline.insert(1, dict(type="mmvqa.SampleFeatures", num_clips=4))
    with pytest.warns(UserWarning) as caught:
        apis.train(cfg)
    said = " ".join(str(warning.message) for warning in caught)
    assert "keeps its own schedule. param_scheduler.0.gamma: 0.5 in training, 0.1 now" in said
    assert "other inputs. training_pipeline.1.type: PackVQAInputs in training" in said


def test_training_on_one_answer_is_warned_of(config, toy):
    rows = json.loads((file := toy / "train_qa.json").read_text())
    file.write_text(
        json.dumps([row | {"answer": "Red." if row["id"] % 2 else "red"} for row in rows])
    )
    with pytest.warns(UserWarning, match="Every training question has the answer"):
        apis.prepare_config(config())


def test_another_methods_weights_start_a_run(config, tmp_path):
    start = apis.train(config())
    options = {"load_from": str(start), "optim_wrapper.optimizer.lr": 0}
    before = read_checkpoint(start)["state_dict"]
    grown = apis.train(config(options, "igv_gcn-small_msvd", "igv"))
    after = read_checkpoint(grown)["state_dict"]
    torch.testing.assert_close({name: after[name] for name in before}, before)
    assert "start anew: grounding" in next((tmp_path / "igv").glob("*/*.log")).read_text()
    with pytest.raises(UserError, match="does not fit"):  # A test takes no untrained part.
        apis.test(config({}, "igv_gcn-small_msvd"), start)


def rewritten(path, change):
    content = torch.load(path)
    saved = json.loads(content["meta"]["mmvqa"]["config"])
    change(saved)
    content["meta"]["mmvqa"]["config"] = json.dumps(saved)
    torch.save(content, path)
    return path


def test_an_earlier_checkpoint_keeps_clips_of_equal_frames(config, toy, tmp_path):
    video = toy / "YouTubeClips" / "-clip_13.avi"
    shutil.move(write_numbered(tmp_path / "v.mp4", 8, stamps=[*range(7), 400], bf="0"), video)
    last = apis.train(config()).with_name("epoch_1.pth")

    def first_clip_ends(checkpoint):
        apis.test(config(), checkpoint, dump=tmp_path / "dump.jsonl")
        tested = json.loads((tmp_path / "dump.jsonl").read_text().splitlines()[0])
        (asked,) = apis.VideoQAInferencer(checkpoint)(video, "who is there?")["predictions"]
        return [row["clip_times"][0][1] for row in (tested, asked)]

    assert first_clip_ends(last) == pytest.approx([1, 1], abs=0.05)
    assert first_clip_ends(rewritten(last, lambda saved: saved.pop("conventions"))) == [0.02] * 2
    apis.train(config({"resume": "auto"}, epochs=2))
    assert first_clip_ends(last.with_name("epoch_2.pth")) == [0.02] * 2


@pytest.mark.parametrize(
    ("part", "sizes"),
    [
        ("backbone", dict(hidden_channels=10**5)),
        ("backbone", dict(graph_layers=10**9)),
        (None, dict(num_clips=10**9)),
    ],
)
def test_absurd_sizes_are_refused_before_they_are_built(config, part, sizes):
    path = apis.train(config())
    rewritten(
        path, lambda saved: (saved["model"][part] if part else saved["features"]).update(sizes)
    )
    with pytest.raises(UserError, match=r"far larger than its weights|past the limit"):
        apis.VideoQAInferencer(path)


def test_ctrl_c_is_one_line(config, tmp_path, monkeypatch, capsys):
    def interrupt(*arguments, **more):
        raise KeyboardInterrupt

    config().dump(tmp_path / "run.py")
    monkeypatch.setattr(FiniteLossHook, "before_train_iter", interrupt)
    assert main(["train", str(tmp_path / "run.py"), "--diff-rank-seed"]) == 130
    assert capsys.readouterr().err.endswith("\nStopped.\n")


def test_missing_and_damaged_videos_are_listed_together(config, toy):
    (toy / "YouTubeClips" / "-clip_1.avi").unlink()
    (toy / "YouTubeClips" / "-clip_2.avi").write_bytes(b"no video")
    with pytest.raises(UserError, match=r"(?s)2 video\(s\).*no file found.*is damaged"):
        apis.train(config())


def test_a_run_and_a_question_warn_of_a_video_that_is_cut_short(config, toy):
    video = write_numbered(toy / "YouTubeClips" / "-clip_1.avi", 200, codec="mpeg4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.warns(UserWarning, match="clip_1.avi is cut short"):
        checkpoint = apis.train(config())
    with pytest.warns(UserWarning, match="of its 8.0 s can be read"):
        apis.VideoQAInferencer(checkpoint)(video, "who is there?")
