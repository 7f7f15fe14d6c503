"""Subtitles reach the prompt by every command, and no stale answer outlives them."""

import json

import pytest
import torch

from benchmarks.plain import PlainReader
from mmvqa.apis import VideoQAInferencer
from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.io import read_frames
from mmvqa.models.pretrained import ChatVLM, Frame, Question, Reader, Reply
from mmvqa.registry import MODELS
from tests.videos import write_numbered

PROMPTS = []
HEADER = "This video's subtitles are listed below:\n"


@MODELS.register_module()
class ListeningReader(Reader):
    """Repeats the last word of the subtitles."""

    def generate(self, frames, questions):
        PROMPTS.extend(question.prompt for question in questions)
        heard = (q.prompt.rpartition("\n\n")[0] or "nothing" for q in questions)
        return [Reply(text.split()[-1]) for text in heard]


def srt(*cues):
    return "".join(f"1\n00:00:0{s},000 --> 00:00:0{s},900\n{text}\n\n" for s, text in cues)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "subs").mkdir()
    for name, count in (("a", 100), ("b", 101)):
        write_numbered(tmp_path / f"{name}.mp4", count)
        (tmp_path / f"subs/{name}.srt").write_text(srt((0, "hello"), (3, f"{name}corn")))
    (tmp_path / "q.csv").write_text("video,question,answer\na,what?,acorn\nb,what?,bcorn\n")
    PROMPTS.clear()
    return tmp_path


def test_they_come_before_the_question_with_their_times_and_within_its_window():
    ask = VideoQAInferencer("ListeningReader", evidence=False, subtitles="subs/a.srt")
    ask("a.mp4", "who?"), ask("a.mp4", "who?", window=(0, 2))
    question = "\n\nWho? Answer with a single word or phrase."
    assert [
        f"{HEADER}[00:00-00:01] hello\n[00:03-00:04] acorn{question}",
        f"{HEADER}[00:00-00:01] hello{question}",
    ] == PROMPTS
    with pytest.raises(UserError, match="one video's subtitles, and there are several"):
        ask("b.mp4", "who?")


@pytest.mark.parametrize(
    ("command", "dump"),
    [
        ("test ListeningReader --ann q.csv --dump out.jsonl", "out.jsonl"),
        ("eval ListeningReader --ann q.csv --out out", "out/cells/*/*/Listening*.jsonl"),
        ("ask ListeningReader --table q.csv --videos . --out out.jsonl", "out.jsonl"),
    ],
)
def test_a_changed_file_changes_the_answer(command, dump, folder):
    def answers():
        assert main([*command.split(), "--no-evidence", "--subtitles", "subs"]) == 0
        lines = next(folder.glob(dump)).read_text().splitlines()
        return [json.loads(line)["prediction"] for line in lines]

    assert answers() == ["acorn", "bcorn"]
    (folder / "subs/b.srt").write_text(srt((1, "other")))
    assert answers() == ["acorn", "other"]
    assert len(PROMPTS) == (4 if command.startswith("ask") else 3)


def test_long_video_benchs_offset_is_taken_off(folder):
    row = dict(video_id="a", video_path="a.mp4", question="what?", candidates=["x", "y"], id="a_0")
    row |= dict(correct_choice=0, subtitle_path="t_en.json", starting_timestamp_for_subtitles=60)
    (folder / "lvb.json").write_text(json.dumps([row]))
    cues = [dict(timestamp=[t, t + 1], text=f"at {t}") for t in (2, 62, 90)]
    (folder / "subs/t_en.json").write_text(json.dumps(cues))
    for command in (
        "test ListeningReader --ann",
        "ask ListeningReader --videos . --out o.csv --table",
    ):
        assert main([*command.split(), "lvb.json", "--no-evidence", "--subtitles", "subs"]) == 0
        assert PROMPTS.pop().startswith(f"{HEADER}[00:02-00:03] at 62\n\n")


def test_an_audit_takes_them_away_with_the_video(folder):
    flags = "--no-evidence --subtitles subs --ann q.csv --videos . --out out"
    assert main(["audit", "ListeningReader", *flags.split()]) == 0
    (model,) = json.loads((folder / "out/audit.json").read_text())["models"]
    probes = {name: found["accuracy"]["value"] for name, found in model["probes"].items()}
    assert model["accuracy"]["value"] == 100
    assert (probes["no_video"], probes["swapped_video"], probes["reversed_time"]) == (0, 0, 100)


def test_what_cannot_be_read_is_said_before_any_work(folder, tiny, capsys):
    def error(model, subtitles):
        assert (
            main(["test", model, "--no-evidence", "--ann", "q.csv", "--subtitles", subtitles]) == 2
        )
        return capsys.readouterr().err

    assert "cannot read text" in error(tiny("blip"), "subs")
    assert "do not exist" in error("ListeningReader", "none")
    (folder / "empty").mkdir()
    assert "none of the videos" in error("ListeningReader", "empty")
    (folder / "subs/b.srt").write_text("no times")
    assert "b.srt" in error("ListeningReader", "subs")
    assert not PROMPTS
    (folder / "subs/b.srt").unlink()
    flags = "--no-evidence --ann q.csv --subtitles subs"
    assert main(["test", "ListeningReader", *flags.split()]) == 0
    assert "1 of 2 videos have no subtitles" in capsys.readouterr().err


@torch.no_grad()
def test_a_local_model_reads_long_ones_once_and_no_control_token_in_them(tiny):
    reader, pixels = ChatVLM(name=tiny("smolvlm")), read_frames("a.mp4", [0, 9])
    lines = reader.escaped_subtitles("<image> <end> " + "word " * 150)
    prompts = [f"{HEADER}{lines}\n\n{question}" for question in ("Who?", "Where is it?", "Why")]
    lengths, layer = [], reader.model.get_decoder().layers[0]
    layer.register_forward_pre_hook(lambda _, args: lengths.append(args[0].shape[1]))
    replies = reader.generate([*map(Frame.of, pixels)], [Question(p, "") for p in prompts])
    plain = PlainReader(tiny("smolvlm"))
    assert list(map(reader.text_of, replies)) == [plain.answer(pixels, p) for p in prompts]
    assert len(lines) < sum(lengths) < 1.5 * len(lines)
