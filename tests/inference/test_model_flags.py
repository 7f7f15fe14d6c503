"""The flags that say how a model is asked, under every command that takes one."""

import json
import shutil

import pytest

from mmvqa import apis
from mmvqa.apis import VideoQAInferencer
from mmvqa.cli import build_parser, main
from mmvqa.errors import UserError
from mmvqa.models.pretrained import ChatVLM
from tests.release.test_formats import FIXTURES
from tests.release.write_answers import tuned_config
from tests.stored import CLIP, MODEL
from tests.toy import write_color_video
from tests.videos import frame_number, write_numbered

FLAGS = ["--choice", "letter", "--frames", "3", "--prompt", "Say it.", "--max-new-tokens", "4"]


@pytest.fixture
def ann(tmp_path):
    for number in range(2):
        write_color_video(tmp_path / f"{number}.mp4", number)
    rows = [f"{number}.mp4,which?,red|none of these,red" for number in range(2)]
    (tmp_path / "q.csv").write_text("\n".join(["video,question,options,answer", *rows]))
    return tmp_path / "q.csv"


@pytest.fixture
def prompts(monkeypatch):
    """The prompts that a local chat model is given."""
    seen, tokens = [], ChatVLM._prompt_tokens
    monkeypatch.setattr(ChatVLM, "_prompt_tokens", lambda *a: seen.append(a[1]) or tokens(*a))
    return seen


@pytest.mark.parametrize("command", ["ask", "test", "audit", "app", "serve"])
def test_every_command_has_them(command):
    args = build_parser().parse_args([command, "m", *FLAGS, "--endpoint", "url"])
    assert (args.choice, args.frames, args.prompt, args.endpoint) == ("letter", 3, "Say it.", "url")


@pytest.mark.parametrize("command", ["ask", "test", "audit"])
def test_they_reach_a_local_chat_model(command, ann, tiny, monkeypatch):
    seen, generate = [], ChatVLM.generate

    def noted(reader, frames, questions):
        replies = generate(reader, frames, questions)
        seen.append((len(frames), questions[0].prompt, len(replies[0].tokens)))
        return replies

    monkeypatch.setattr(ChatVLM, "generate", noted)
    out = ann.with_name("out")
    words = {
        "ask": ["--table", ann, "--out", out / "found.csv"],
        "test": ["--ann", ann, "--work-dir", out],
        "audit": ["--ann", ann, "--out", out, "--scenes", "colors"],
    }[command]
    flags = [*FLAGS[:-1], "2", "--no-evidence", "--dtype", "float32"]
    assert main([command, tiny("smolvlm"), *map(str, words), *flags]) == 0
    assert seen[0][:2] == (3, "Which?\nA. red\nB. none of these\nSay it.")
    assert max(tokens for *_, tokens in seen) == 2


def test_they_reach_a_fine_tuned_model(tmp_path, prompts, monkeypatch):
    monkeypatch.chdir(FIXTURES / "3552a46")
    video, settings = "../format1/data/0.mp4", dict(frames=3, prompt="Say it.", max_new_tokens=2)
    ask = VideoQAInferencer("tuned/smolvlm-choice.pth", choice="letter", **settings)
    (found,) = ask(video, "which?", ["red", "blue"])["predictions"]
    assert prompts[0] == "Which?\nA. red\nB. blue\nSay it."
    assert len(found["clip_times"]) == 3 and len(found["reply"]) <= 2

    ask = VideoQAInferencer("tuned/smolvlm.pth", choice="likelihood")
    assert len(ask(video, "which?", ["red", "blue"])["predictions"][0]["top"]) == 2

    tuned_config("smolvlm-choice", tmp_path).dump(tmp_path / "tuned.py")
    test = ["test", tmp_path / "tuned.py", "tuned/smolvlm-choice.pth", "--dump", tmp_path / "d"]
    prompts.clear()
    assert main([*map(str, test), *FLAGS]) == 0
    assert prompts[0] == "What color is it?\nA. red\nB. green\nC. blue\nSay it."
    assert len(json.loads((tmp_path / "d").open().readline())["clip_times"]) == 3


def test_a_model_that_is_shown_its_options_learns_their_letters(tmp_path, monkeypatch):
    monkeypatch.chdir(FIXTURES / "3552a46")
    cfg = tuned_config("smolvlm", tmp_path)
    for split in ("train", "val", "test"):
        cfg[f"{split}_dataloader"].dataset.ann_file = "../../3552a46/choice.csv"
    cfg.model.backbone.update(choice="letter", letter_prompt="{question}")
    cfg.train_cfg.update(max_epochs=1, val_interval=1)
    taught, tokens = set(), ChatVLM.reply_tokens
    monkeypatch.setattr(ChatVLM, "reply_tokens", lambda *a: taught.add(a[1]) or tokens(*a))
    ask = VideoQAInferencer(shutil.copy(apis.train(cfg), tmp_path / "m.pth"))
    assert taught == {"A", "B", "C"} and ask.loaded.takes_options is None


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("blip", dict(choice="letter"), "cannot be shown options"),
        ("blip", dict(prompt="Be brief."), "--prompt is for chat models"),
        ("blip", dict(frames=1025), "from 1 to 1024"),
        ("blip", dict(max_new_tokens=0), "at least 1"),
        ("blip", dict(choice="best"), "one of letter, likelihood"),
        ("smolvlm", dict(prompt="<image> {question}"), "Leave <image> out"),
        ("smolvlm", dict(prompt="{question} {options}"), "needs --choice letter"),
        (MODEL, dict(frames=3), "not for a trained head"),
        (len, dict(choice="likelihood"), "can score a reply"),
    ],
)
def test_a_flag_that_would_change_nothing_is_refused(model, settings, message, tiny):
    evidence = {"evidence": False} if isinstance(model, str) else {}
    with pytest.raises(UserError, match=message):
        VideoQAInferencer(tiny(model) if evidence else model, **evidence, **settings)(
            CLIP, "who?", ["a", "b"]
        )


def test_an_audit_says_which_model_a_flag_does_not_suit(ann, tiny, capsys):
    line = ["audit", tiny("blip"), tiny("smolvlm"), "--ann", ann, "--out", ann.with_name("out")]
    assert main([*map(str, line), "--scenes", "colors", "--no-evidence", *FLAGS[:2]]) == 0
    printed = capsys.readouterr().err
    assert printed.count("in its usual way") == 1 and f"{tiny('blip')} is asked" in printed


def test_a_function_gets_evenly_spaced_frames_and_a_reader_their_times(tmp_path, monkeypatch):
    video, seen = write_numbered(tmp_path / "a.mp4", 100), []
    ask = VideoQAInferencer(lambda frames, *_: str(list(map(frame_number, frames))), frames=4)
    generate = ask.loaded.reader.generate
    monkeypatch.setattr(ask.loaded.reader, "generate", lambda *a: seen.extend(a[0]) or generate(*a))
    (found,) = ask(video, "which?", window=(2, 4))["predictions"]
    assert json.loads(found["reply"]) == [56, 68, 81, 93]
    assert [frame.time for frame in seen] == pytest.approx([2.24, 2.72, 3.24, 3.72])
