"""Every flag and warning ends with a command that runs as printed."""

import json
import os
import re
import shlex
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import mmvqa.apis
from mmvqa.audit import report, run
from mmvqa.audit.data.splits import from_files
from mmvqa.audit.next_steps import words
from mmvqa.audit.next_steps.files import Files
from mmvqa.audit.report.findings import Finding
from mmvqa.cli import build_parser, main
from mmvqa.io.annotations import read_annotations
from tests import biased_models
from tests.biased_models import write_questions
from tests.chat_server import chat_server, completion
from tests.toy import NO_DOWNLOADS, TINY_MODEL, toy_config

OF_THE_DATA = ["scene", "wording", "skew", "options", "time_words", "overlap"]
OF_A_LOG = ["scene", "wording", "position", "accuracy", "spelling", "frequency", "tail"]
OF_A_LOG += ["calibration"]
OF_A_MODEL = [*OF_A_LOG, "video", "frames", "rotation", "evidence", "grounding"]
QUICKLY = ["--epochs", "1", "--cfg-options", "model.text_encoder._delete_=True"]
QUICKLY += ["model.text_encoder.type=mmvqa.WordEmbeddings", "model.text_encoder.channels=8"]
READER = ["SureOfA", "--imports", "tests.audit.readers", "--no-evidence"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def every_topic(monkeypatch):
    """Have the audit warn of all that it can, whatever the figures."""

    def find(figures):
        pairs = [(None, topic) for topic in OF_THE_DATA]
        pairs += [
            (m.name, t) for m in figures.models for t in (OF_A_MODEL if m.probes else OF_A_LOG)
        ]
        return [Finding("warning", topic, name, "Headline.", "Detail.") for name, topic in pairs]

    monkeypatch.setattr(run, "find", find)


def steps_of(found):
    flagged = [f for f in found["findings"] if f["level"] in ("shortcut", "warning")]
    assert all(f["next_step"].endswith(".") and f["command"] for f in flagged)
    return {(f["model"], f["topic"]): f for f in flagged}


def audit(*arguments, out="my audit"):
    assert main(["audit", *map(str, arguments), "--out", out]) == 0
    return steps_of(json.loads(Path(out, "audit.json").read_text()))


def arguments_of(step):
    program, *arguments = shlex.split(step["command"])
    assert program == "mmvqa"
    return arguments


def run_all(steps):
    """Parse every command, and run each once. Return which commands there were."""
    distinct = {step["command"]: arguments_of(step) for step in steps.values()}
    for arguments in distinct.values():
        assert main(arguments + QUICKLY * (arguments[0] == "train")) == 0, arguments
    return {arguments[0] for arguments in distinct.values()}


def test_the_lists_of_topics_are_complete():
    code = "".join(path.read_text() for path in Path(report.__file__).parent.glob("*.py"))
    named = set(re.findall(r'(?:return|yield)[\s(]+"(?:shortcut|warning)",\s+"(\w+)"', code))
    assert named | {"scene", "wording"} == {*OF_THE_DATA, *OF_A_MODEL}


def test_the_printed_command_removes_a_position_flag(clips):
    ann, train = write_questions(Path("q.json"), clips, 80), Path("train.json")
    steps = audit(*READER, "--ann", ann, "--train-ann", write_questions(train, clips, 60, 1))
    arguments = arguments_of(steps["SureOfA", "position"])
    assert main(arguments) == 0
    after = audit(arguments[-1], *READER, "--ann", ann)
    left = {topic for model, topic in after if model == "SureOfA.repaired"}
    assert not {"position", "rotation", "calibration"} & left and ("SureOfA", "position") in after
    repairs = json.loads(Path("my audit/audit.json").read_text())["repairs"]
    assert repairs == {"SureOfA.repaired": "SureOfA"}


def test_a_bias_leads_to_a_repair_on_the_training_questions(clips, tmp_path, capsys):
    (folder := Path("my data")).mkdir()
    train = write_questions(folder / "train.json", clips, 30, seed=1)
    ann = write_questions(folder / "it's.json", clips, 80)
    flags = ["--prompt", "Be  brief: <b>", "--answer-as", "text", "--column", "type="]
    steps = audit(*READER, "--ann", ann, "--videos", folder, "--train-ann", train, *flags)
    for topic in ("position", "calibration"):
        assert arguments_of(steps["SureOfA", topic]) == [
            *("repair", "SureOfA", *flags[:2], "--no-evidence", *READER[1:3]),
            *("--ann", str(train), "--videos", "my data", *flags[2:]),
            *("--out", "my audit/SureOfA.repaired.json"),
        ]
        assert "training questions, and writes a MODEL" in steps["SureOfA", topic]["next_step"]
    printed, page = capsys.readouterr().out, unescape(Path("my audit/report.html").read_text())
    for step in steps.values():
        assert step["command"] in map(str.strip, printed.splitlines()) and step["command"] in page
    assert "With --decline, it checks" in page and page.count("<svg") == 2


def test_every_step_for_a_reader_and_a_log(clips, tmp_path, every_topic):
    ann = write_questions(tmp_path / "q.json", clips, 12)
    log = [dict(doc_id=n, filtered_resps=["B"]) for n in range(12)]
    Path("log.json").write_text(json.dumps(log))
    steps = audit(*READER, "--predictions", "log.json", "--ann", ann, "--limit", 6)
    assert len(steps) == len(OF_THE_DATA + OF_A_LOG + OF_A_MODEL)
    assert run_all(steps) == {"audit", "score", "repair", "ask"}
    repair = arguments_of(step := steps["SureOfA", "position"])
    assert len(read_annotations(repair[repair.index("--ann") + 1])) == 6
    assert "optimistic" in step["next_step"]
    assert "--frames 8" in steps["SureOfA", "frames"]["command"]
    assert "--limit 24" in steps["SureOfA", "accuracy"]["command"]


def test_every_step_for_the_data_alone(clips, tmp_path, every_topic):
    ann = write_questions(tmp_path / "q.json", clips, 60, agreement=0.9)
    assert run_all(audit("--ann", ann)) == {"audit"}
    steps = audit("--ann", ann, "--videos", tmp_path)
    assert "where the scene points to a wrong" in steps[None, "scene"]["next_step"]
    assert run_all(steps) == {"audit"}


def test_every_step_for_a_checkpoint_and_its_dataset(toy, tmp_path, every_topic):
    checkpoint = mmvqa.apis.train(toy_config(toy, tmp_path / "run", epochs=1))
    (toy / "val_qa.json").write_bytes((toy / "train_qa.json").read_bytes())
    steps = audit(checkpoint, "--data-root", toy, "--split", "test", "--limit", 3)
    assert run_all(steps) == {"audit", "score", "repair", "ask"}
    repair = arguments_of(step := steps["IGV", "calibration"])
    assert "fits on the validation questions" in step["next_step"]
    ann, videos = (Path(repair[repair.index(flag) + 1]) for flag in ("--ann", "--videos"))
    found = from_files(ann, None, videos, {}).audited.videos
    assert {path.name for path in found.values()} == {f"-clip_{n}.avi" for n in range(1, 10)}


def test_a_checkpoint_that_follows_a_shortcut_leads_to_training(clips, tmp_path, every_topic):
    (root := tmp_path / "data, [1]").mkdir()
    for seed, (split, count) in enumerate((("train", 30), ("val", 3), ("test", 4))):
        write_questions(root / f"{split}.json", clips, count, seed)
    checkpoint = mmvqa.apis.train(toy_config(root, "run", "erm_gcn-small_custom", epochs=1))
    steps = audit(checkpoint, "--data-root", root)
    for topic, method in (("scene", "SparseIGV"), ("wording", "Confounder")):
        args = build_parser().parse_args(arguments_of(steps["ERM", topic]))
        settings = dict(epochs=1, work_dir=args.work_dir, options=TINY_MODEL | NO_DOWNLOADS)
        cfg = mmvqa.apis.load_config(args.config, **settings)
        assert cfg.model.type == f"mmvqa.{method}"
        assert mmvqa.apis.test(cfg, mmvqa.apis.train(cfg))["total"] == 4


def test_every_step_for_a_checkpoint_of_feature_files(every_topic):
    Path("data").mkdir(), Path("features").mkdir()
    for split, count in (("train", 30), ("val", 2), ("test", 4)):
        asked = dict(question="-x", options=["-1", "2"])
        rows = [
            asked | dict(video=f"-{split}{n}", answer="2" if n % 3 else "-1") for n in range(count)
        ]
        Path("data", f"{split}.json").write_text(json.dumps(rows))
        for row in rows:
            np.save(f"features/{row['video']}.npy", np.ones((3, 6)))
    cfg = toy_config("data", "run", "igv_gcn-small_custom", epochs=1, features=["features"])
    flags = "--data-root", "data", "--features", "features", "--answer-as", "text"
    for split in ("train", "val", "test"):
        cfg[f"{split}_dataloader"].dataset.ann_options = dict(answer_as="text")
    steps = audit(mmvqa.apis.train(cfg), *flags)
    assert "too few videos" in steps["IGV", "calibration"]["next_step"]
    assert "--features" in steps["IGV", "scene"]["command"]
    assert run_all(steps) == {"audit", "score", "ask", "train"}


def test_every_step_for_a_server(clips, tmp_path, every_topic):
    ann = write_questions(tmp_path / "q.json", clips, 5)
    with chat_server(lambda *_: completion("A")) as server:
        flags = ["--endpoint", server.url, "--parallel", "1", "--request-options", '{"seed": 0}']
        steps = audit("org/my model", *flags, "--ann", ann)
        assert arguments_of(steps["my model", "position"]) == [
            *("repair", "org/my model", *flags, "--ann", str(ann), "--videos", str(tmp_path)),
            *("--out", "my audit/my_model.repaired.json"),
        ]
        run_all(steps)


def test_a_function_gets_calls_in_python(clips, tmp_path):
    write_questions(Path("q.json"), clips, 40)
    models = {"mine": biased_models.always_a, "other": lambda *_: "B"}
    found = mmvqa.apis.audit(models, ann="q.json", out="out", frames=2)
    steps = steps_of(found)
    assert steps["mine", "position"]["command"] == (
        "mmvqa.apis.repair(always_a, ann='q.json', videos='.', frames=2, "
        "out='out/mine.repaired.json')"
    )
    assert "decline=True" in str(found["findings"])
    again = eval(steps["other", "video"]["command"], {"mmvqa": mmvqa, "model": models["other"]})
    assert again["questions"] == found["hard_questions"]


def test_videos_are_found_without_the_mapping_beside_the_annotations(toy, tmp_path, every_topic):
    (videos := tmp_path / "far" / "away").parent.mkdir()
    (toy / "YouTubeClips").rename(videos)
    steps = audit(*READER, "--ann", toy / "test_qa.json", "--videos", videos, "--limit", 2)
    assert "questions-by-path.jsonl" in steps["SureOfA", "frames"]["command"]
    run_all({key: steps[key] for key in [("SureOfA", "frames"), ("SureOfA", "video")]})


@pytest.mark.parametrize("text", ["it's $HOME `x` !!", "two\nlines", "\x1b[2J\\ é'", "\udcff"])
def test_a_shell_reads_each_word_back(text):
    line = words.command(text)
    assert line.isprintable()
    script = f'mmvqa() {{ printf %s "$1"; }}; {line}'
    assert subprocess.check_output(["bash", "-c", script]) == os.fsencode(text)


def test_no_file_replaces_an_input_or_another():
    files = Files(Path("out"), None, ["out/next/a_b.jsonl"])
    names = [files.path(name, ".jsonl").name for name in ("a/b", "../a b", "a/b", "..")]
    assert names == ["a_b-2.jsonl", "a_b-3.jsonl", "a_b-2.jsonl", "model.jsonl"]
    assert words.flags(ann=Path("-x"), prompt="-y") == ["--ann", "./-x", "--prompt=-y"]
