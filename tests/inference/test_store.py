"""A killed run loses only the batch in hand, and no run reuses what is stale."""

import json
import shutil

import pytest
import torch

from mmvqa.cli import main
from mmvqa.datasets.transforms import DecodeFrames
from mmvqa.inference.table import TableJob
from mmvqa.io.journal import Journal
from tests import jobs
from tests.app_server import write_shots
from tests.counting_reader import CountingReader, calls
from tests.pretrained import write_tiny
from tests.toy import write_color_video

CONFIG = """
_base_ = "mmvqa::zeroshot/zeroshot_smolvlm_custom.py"
custom_imports = dict(imports=["tests.counting_reader"])
model = dict(evidence=None, reader=dict(_delete_=True, type="mmvqa.CountingReader", weights={!r}))
test_dataloader = dict(batch_size=2)
"""
COMMANDS = ["ask", "test", "audit"]
VIDEOS = 12


def write_questions(folder, first="what is it?"):
    texts = [f"{n}.mp4,{q},red" for n in range(VIDEOS) for q in (f"who is {n}?", f"why {n}?")]
    texts[0] = f"0.mp4,{first},red"
    (folder / "q.csv").write_text("\n".join(["video,question,answer", *texts]))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("READER_LOG", str(tmp_path / "calls.txt"))
    for number in range(VIDEOS):
        write_color_video(tmp_path / f"{number}.mp4", number)
    write_questions(tmp_path)
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/word.txt").write_text("red")
    (tmp_path / "model.py").write_text(CONFIG.format(str(tmp_path / "weights")))
    return tmp_path


def run(command, folder, out, *flags, model=None):
    model, ann, out = model or folder / "model.py", folder / "q.csv", folder / out
    words = {
        "ask": ["--table", ann, "--out", out / "found"],
        "test": ["--ann", ann, "--data-root", folder, "--work-dir", out, "--dump", out / "found"],
        "audit": ["--ann", ann, "--out", out, "--scenes", "colors"],
    }[command]
    words = [f"{word}.jsonl" if word == out / "found" else word for word in words]
    return main(list(map(str, [command, model, *words, *flags])))


def result(folder, out):
    if (file := folder / out / "found.jsonl").exists():
        return [json.loads(line) for line in file.open()]
    return json.loads((folder / out / "audit.json").read_text())["models"]


def count(command, folder, out, *flags):
    """Return how many questions a run put to the model."""
    before = len(calls())
    assert run(command, folder, out, *flags) == 0
    return len(calls()) - before


@pytest.fixture
def _journals_stay(monkeypatch):
    """A table's journal is left as a kill at the very end would leave it."""
    whole = TableJob.run

    def run_and_keep(job, ask):
        with monkeypatch.context() as patch:
            patch.setattr("pathlib.Path.unlink", lambda *_, **__: None)
            whole(job, ask)

    monkeypatch.setattr(TableJob, "run", run_and_keep)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_loses_at_most_the_batch_in_hand(command, folder):
    total, batch = count(command, folder, "whole"), 8 if command == "audit" else 2
    (folder / "calls.txt").unlink()
    for share in (0.3, 0.7):
        killed = jobs.start(run, command, folder, "out", READER_DIES_AT=share * total)
        assert jobs.finish(killed) == [-9]
    assert run(command, folder, "out") == 0
    assert total < len(calls()) <= total + 2 * batch
    assert result(folder, "out") == result(folder, "whole")


@pytest.mark.usefixtures("_journals_stay")
@pytest.mark.parametrize("command", COMMANDS)
def test_only_what_has_changed_is_asked_again(command, folder):
    def check(change, *flags):
        asked = count(command, folder, "out", *flags)
        fresh = count(command, folder, change, *flags)
        assert result(folder, "out") == result(folder, change), change
        return asked / fresh

    count(command, folder, "out")
    assert check("nothing") == 0
    write_questions(folder, "what else?")
    assert 0 < check("question") < 0.1
    write_color_video(folder / "3.mp4", 40)
    assert 0 < check("video") < 0.2
    (folder / "weights/word.txt").write_text("tan")
    assert check("weights") == 1
    assert check("frames", "--frames", 2) == check("prompt", "--prompt", "Be brief.") == 1


@pytest.mark.usefixtures("_journals_stay")
@pytest.mark.parametrize("part", ["blip", "siglip"])
def test_new_weights_in_a_models_folder_give_fresh_answers(part, folder, tiny):
    for family in ("blip", "siglip"):
        shutil.copytree(tiny(family), folder / family)
    write_shots(folder / "0.mp4")
    flags = {"model": folder / "blip"}, ("--evidence-model", folder / "siglip")

    def answers(out):
        assert run("ask", folder, out, *flags[1], **flags[0]) == 0
        return result(folder, out)

    before = answers("out")
    write_tiny(part, folder / part, std=0.7)
    assert answers("out") == answers("fresh") != before


@pytest.mark.parametrize("command", ["ask", "test"])
@pytest.mark.usefixtures("_journals_stay")
def test_no_video_is_decoded_for_a_stored_answer(command, folder, monkeypatch):
    count(command, folder, "out")
    monkeypatch.setattr(DecodeFrames, "__call__", lambda *_: pytest.fail("It was decoded."))
    assert count(command, folder, "out") == 0


def run_on_a_rank(folder):
    return run("test", folder, "out", "--launcher", "pytorch")


def test_one_process_goes_on_from_the_answers_of_two_ranks(folder):
    assert jobs.on_ranks(2, run_on_a_rank, folder) == [0, 0]
    together = result(folder, "out")
    assert count("test", folder, "out") == 0 and result(folder, "out") == together


def test_a_killed_rerun_leaves_the_complete_output(folder):
    count("ask", folder, "out")
    before = result(folder, "out")
    (folder / "weights/word.txt").write_text("tan")
    killed = jobs.start(run, "ask", folder, "out", READER_DIES_AT=len(calls()) + 9)
    assert jobs.finish(killed) == [-9] and result(folder, "out") == before
    assert count("ask", folder, "out") == 2 * VIDEOS - 8
    assert {row["prediction"][:3] for row in result(folder, "out")} == {"tan"}


@pytest.mark.parametrize("command", ["test", "audit"])
def test_a_long_last_question_is_refused_at_the_start(command, folder, tiny, capsys):
    with (folder / "q.csv").open("a") as file:
        file.write(f"\n11.mp4,{'a ' * 600},red")
    assert run(command, folder, "out", "--no-evidence", model=tiny("blip")) == 2
    assert "11.mp4_2: " in capsys.readouterr().err and not list(folder.glob("out/replies*"))


def test_a_journal_is_read_past_a_cut_line_and_written_after_one(tmp_path):
    path = tmp_path / "journal"
    Journal(path).add({"a": 1})
    path.write_text(path.read_text() + '{"b": ')
    Journal(path).add({"c": 3})
    assert Journal(path).entries == {"a": 1, "c": 3}


def test_a_readers_fingerprint_follows_all_its_weights(tmp_path, monkeypatch):
    class Quantised(CountingReader):
        def __init__(self, shards=("a.bin", "b.bin")):
            super().__init__()
            self.register_buffer("first", torch.tensor(1, dtype=torch.int8))
            self.register_buffer("second", torch.tensor(2, dtype=torch.int8))

    monkeypatch.chdir(tmp_path)
    (tmp_path / "b.bin").write_text("old")
    seen = [(reader := Quantised()).fingerprint()]
    reader.first, reader.second = reader.second, reader.first
    seen.append(reader.fingerprint())
    (tmp_path / "b.bin").write_text("new")
    assert len({*map(str, [*seen, reader.fingerprint(), reader.fingerprint()])}) == 3
