"""Ordinary steps with a table of one's own, none of which may give a wrong figure in silence."""

import json
import shutil
import warnings

import h5py
import numpy as np
import pytest
import torch

from mmvqa import apis
from mmvqa.audit.run import audit
from mmvqa.audit.settings import Settings
from mmvqa.checkpoints.format import read_checkpoint, saved_config
from mmvqa.cli import main
from mmvqa.errors import UserError
from tests.toy import toy_config, write_color_video

SPELLINGS = ["A man", "man", "man", "the man.", "2", "two"]


def write_rows(root, numbers, name="{}", table="qa.json", **fields):
    rows = [
        dict(video=name.format(n), question="who is it?", answer=SPELLINGS[n % 6]) | fields
        for n in numbers
    ]
    (root / table).write_text(json.dumps(rows))
    return root / table


def config(root, work, options=(), epochs=1):
    return toy_config(root, work, "igv_gcn-small_custom", epochs, options)


@pytest.fixture(scope="module")
def _trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for number in range(12):
        write_color_video(folder / "data" / "videos" / f"{number}.mp4", number)
    write_rows(folder / "data", range(10))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMVQA_CACHE", str(folder / "cache"))
        return folder / "data", apis.train(config(folder / "data", folder / "run"))


@pytest.fixture
def trained(_trained, tmp_path):
    return shutil.copytree(_trained[0], tmp_path / "data"), _trained[1]


def test_training_makes_one_class_of_an_answers_spellings(trained, capsys):
    root, checkpoint = trained
    assert saved_config(read_checkpoint(checkpoint))["model"]["head"]["answers"] == ["man", "2"]
    assert main(["check", str(root / "qa.json")]) == 0
    assert '2 with several: "man" = "a man" = "the man."' in capsys.readouterr().out


def test_a_run_that_began_with_a_class_for_each_spelling_resumes(trained, tmp_path):
    root, _ = trained
    apis.train(config(root, tmp_path / "run", {"model.head.merge_answers": False}))
    resumed = apis.train(config(root, tmp_path / "run", {"resume": "auto"}, epochs=2))
    last = read_checkpoint(resumed.with_name("epoch_2.pth"))
    assert len(saved_config(last)["model"]["head"]["answers"]) > 2


def test_training_videos_in_a_test_are_warned_of(trained, tmp_path):
    root, checkpoint = trained
    cfg = config(root, tmp_path / "work")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*was trained on")
        apis.test(cfg, checkpoint)
    for number in range(12):
        (root / "videos" / f"{number}.mp4").rename(root / "videos" / f"clip{number}.mp4")
    moved = write_rows(root, range(12), "videos/clip{}.mp4", "../moved.json")
    with pytest.warns(UserWarning, match="trained on 8 of these 12 videos"):
        apis.test(cfg, checkpoint, ann=moved)
    notes = audit([checkpoint], tmp_path / "audit", Settings(ann=moved, data_root=root)).notes
    assert any("trained on 8 of these 12 videos" in note for note in notes)


def test_an_open_ended_model_says_that_it_reads_no_options(trained, tmp_path, capsys):
    root, checkpoint = trained
    fields = dict(answer="up", options=["up", "down"], type="odd\x1b[2J")
    choices = write_rows(root, [10, 11], table="../choices.json", **fields)
    with pytest.warns(UserWarning, match="2 questions are multiple-choice"):
        scores = apis.test(config(root, tmp_path / "work"), checkpoint, ann=choices)
    assert (scores["accuracy"], scores["unparsed"]) == (0, 2)
    assert "accuracy/odd\\x1b[2J" in scores and "\x1b[2J" not in capsys.readouterr().out


def test_weights_that_are_not_numbers_give_no_answer(trained, tmp_path):
    root, checkpoint = trained
    content = torch.load(checkpoint)
    content["state_dict"]["head.classifier.bias"][0] = torch.nan
    torch.save(content, tmp_path / "nan.pth")
    with pytest.raises(UserError, match="is not finite"):
        apis.VideoQAInferencer(tmp_path / "nan.pth")(root / "videos" / "1.mp4", "who?")


def test_ask_reads_a_window(trained, tmp_path, capsys):
    root, checkpoint = trained
    video, out = str(root / "videos" / "1.mp4"), tmp_path / "out.jsonl"
    assert (
        main(["ask", str(checkpoint), video, "who is it?", "--window", "0.1", "0.2", "--json"]) == 0
    )
    asked = json.loads(capsys.readouterr().out)["clip_times"]
    assert 0 < asked[0][0] <= 0.1 and 0.2 <= asked[-1][1] < 0.3
    table = write_rows(root, [1], table="new.json", window=[0.1, 0.2])
    assert main(["ask", str(checkpoint), "--table", str(table), "--out", str(out)]) == 0
    assert json.loads(out.read_text())["clip_times"] == asked


def test_an_empty_option_is_never_chosen(trained, tmp_path):
    root, _ = trained
    write_rows(root, range(10), options=["", "up", "", "down"], answer="up")
    cfg, dump = config(root, tmp_path / "run"), tmp_path / "dump.jsonl"
    apis.test(cfg, apis.train(cfg), dump=dump)
    top = json.loads(dump.read_text())["top"]
    assert {entry["answer"] for entry in top} == {"up", "down"}
    assert sum(entry["confidence"] for entry in top) == pytest.approx(1)


def test_tgif_features_may_be_named_by_the_tables_key(tmp_path):
    for part, numbers in (("Train", range(10)), ("Test", range(10, 12))):
        rows = [f"gif{n}\thow many?\t{n % 2}\tCOUNT{n}\t{n + 50}\n" for n in numbers]
        header = "gif_name\tquestion\tanswer\tvid_id\tkey\n"
        (tmp_path / f"{part}_count_question.csv").write_text("".join([header, *rows]))
    with h5py.File(tmp_path / "hcrn.h5", "w") as file:
        file["ids"], file["resnet_features"] = np.arange(50, 62), np.ones((12, 4, 2, 6))
    options = {
        f"{split}_dataloader.dataset.{key}": value
        for split in ("train", "val", "test")
        for key, value in (("type", "mmvqa.TGIFQA"), ("task", "count"))
    }
    cfg = toy_config(
        tmp_path, tmp_path / "run", epochs=1, options=options, features=[tmp_path / "hcrn.h5"]
    )
    assert apis.test(cfg, apis.train(cfg))["total"] == 2
