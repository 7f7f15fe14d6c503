import json
import shutil

import pytest
import torch
from PIL import Image

from mmvqa.cli import main
from tests.stored import CLIP, MARKUP, MODEL, STORED, with_markup_answer


def run(*arguments):
    return main(["ask", *map(str, arguments)])


def test_json_gives_the_stored_predictions_with_an_empty_cache(capsys):
    assert run(MODEL, CLIP, "what color is the wall?", "who is there?", "--json") == 0
    printed, stored = capsys.readouterr().out, (STORED / "predictions.jsonl").read_text()
    for line, expected in zip(printed.splitlines(), stored.splitlines(), strict=True):
        for key in ("prediction", "confidence", "clip_scores", "span"):
            assert json.loads(line)[key] == pytest.approx(json.loads(expected)[key], abs=1e-4)


def test_text_stays_text(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    video = shutil.copy(CLIP, tmp_path / "[red]\udcff$x$.mp4")
    model, pictures = with_markup_answer(tmp_path / "model.pth"), tmp_path / "a" / "b"
    assert run(model, video, "who is there?", f"{MARKUP}\x1b[2J", "--show-dir", pictures) == 0
    printed = capsys.readouterr().out
    assert f"Answer    {MARKUP} (46.3%)" in printed and f"Question  {MARKUP}\\x1b[2J" in printed
    assert "Evidence  0:00 to 0:00.3" in printed and f"0:00 |{'#' * 40}| 0:00.3" in printed
    assert sorted(tmp_path.rglob("*.png")) == [pictures / "00000.png", pictures / "00001.png"]


def test_a_gif_of_one_frame_gets_an_answer_and_a_picture(tmp_path, capsys):
    Image.new("RGB", (9, 5), "blue").save(tmp_path / "still.gif")
    assert run(MODEL, tmp_path / "still.gif", "who?", "--json", "--show-dir", tmp_path) == 0
    assert len(json.loads(capsys.readouterr().out)["clip_scores"]) == 4
    colors = Image.open(tmp_path / "00000.png").getcolors(2**16)
    assert sum(count for count, color in colors if color == (0, 0, 255)) in range(20_000, 240**2)


def test_a_choice_between_equal_scores_is_not_passed_off_as_evidence(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    checkpoint = torch.load(MODEL, weights_only=True)
    checkpoint["state_dict"]["grounding.bias"].fill_(0.01)
    torch.save(checkpoint, tmp_path / "unsure.pth")
    for model, is_unsure in ((MODEL, False), (tmp_path / "unsure.pth", True)):
        assert run(model, CLIP, "who is there?") == 0
        assert ("tells little" in capsys.readouterr().out) is is_unsure


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("a.mp4", "", "it is empty"),
        ("notes.txt", "FFmpeg would draw these words.\n" * 200, "it is a text file"),
        ("list.mp4", "ffconcat version 1.0\nfile clip.mp4\n", "it is no video"),
    ],
    ids=["empty", "text", "playlist"],
)
def test_a_file_that_is_no_video_is_refused(name, content, fault, tmp_path, capsys):
    shutil.copy(CLIP, tmp_path)
    (tmp_path / name).write_text(content)
    assert run(MODEL, tmp_path / name, "who?") == 2
    assert f"{name}: {fault}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((MODEL, CLIP, ""), "The question is empty."),
        ((MODEL, STORED / "questions.csv", "who?"), "Cannot read the video"),
        ((MODEL, "[red]\x1b.mp4", "who?"), "The video [red]\\x1b.mp4 does not exist."),
        ((CLIP, MODEL, "who?"), "no checkpoint"),
        ((MODEL, CLIP, "who?", "--show-dir", CLIP), "Cannot write to the folder"),
        ((MODEL, CLIP, "who?", "--device", "abacus"), 'Cannot use the device "abacus"'),
    ],
)
def test_a_mistake_ends_in_one_message(arguments, message, capsys):
    assert run(*arguments) == 2
    printed, errors = capsys.readouterr()
    assert message in errors and not printed
