"""`find`, and `ask` with the index, on videos of plain colours."""

import json
import pickle
from pathlib import Path

import pytest
from PIL import Image

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.features.speech import Transcriber
from mmvqa.io import read_frames
from mmvqa.io.subtitles import Cue
from mmvqa.io.video.reading import scan_video
from mmvqa.models.pretrained import Reader, Reply
from mmvqa.registry import MODELS
from tests.colours import colour_of, use_colours, write_colours
from tests.toy import write_tiny_bert

SRT = (
    "1\n00:00:01,000 --> 00:00:03,000\nwelcome everyone\n\n"
    "2\n00:00:12,000 --> 00:00:15,000\nthe ferry leaves pier nine\n\n"
    "3\n00:00:16,000 --> 00:00:18,000\nthanks and goodbye\n"
)
FERRY = [12, 15, "the ferry leaves pier nine"]


@MODELS.register_module()
class ColourReader(Reader):
    """Replies with its frames' colours, and with the subtitles that it was given."""

    def generate(self, frames, questions):
        colours = " ".join(colour_of(frame.pixels) for frame in frames)
        return [Reply(f"{colours}\n{q.prompt.rpartition(q.text[1:])[0][:-1]}") for q in questions]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write_tiny_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(autouse=True)
def seen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("lib/deep").mkdir(parents=True)
    write_colours("lib/a.mp4", ("red", 10), ("green", 4), ("blue", 6))
    write_colours(
        "lib/deep/b.mp4", ("white", 700), ("black", 4), ("blue", 200), ("black", 4), ("red", 9)
    )
    return use_colours(monkeypatch)


@pytest.fixture
def run(tiny, bert, capsys):
    def run(command, *words, status=0):
        models = ["--evidence-model", tiny("siglip"), "--text-model", bert] * (command != "score")
        assert main([command, *map(str, words), *models]) == status
        run.out, run.err = capsys.readouterr()
        return (
            list(map(json.loads, run.out.splitlines())) if "--json" in words and models else run.out
        )

    return run


def places(moments):
    return sorted((m["video"], round(m["start"]), round(m["end"])) for m in moments)


def test_it_finds_which_videos_and_when_and_embeds_nothing_twice(run, seen):
    assert run("find", "green", "lib") == "0.95  lib/a.mp4  0:10 to 0:14\n"
    count = len(seen)
    blue = [("lib/a.mp4", 14, 20), ("lib/deep/b.mp4", 704, 904)]
    assert places(run("find", "blue", "lib", "lib/a.mp4", "--json")) == blue
    assert len(run("find", "black", "lib", "--json")) == 2
    assert len(run("find", "black", "lib", "--json", "--top", 1)) == 1
    assert run("find", "is there a giraffe?", "lib") == "Nothing matches.\n"
    assert run("find", "a giraffe", "lib", "--json") == [] and "Nothing matches." in run.err
    run("ask", "ColourReader", "lib/deep/b.mp4", "what is black?")
    assert len(seen) == count


def test_clips_and_pictures_show_their_moments_and_are_not_searched_next_time(run):
    for _ in range(2):
        (found,) = run("find", "green", "lib", "--json", "--cut", "lib/c", "--show-dir", "lib/p")
    times = scan_video(found["clip"])
    assert times[-1] == pytest.approx(4, abs=0.5)
    assert set(map(colour_of, read_frames(found["clip"], range(1, len(times) - 2)))) == {"green"}
    assert Image.open(found["picture"]).getpixel((600, 150))[1] > 200


def test_subtitles_beside_a_video_or_alone_are_searched_and_quoted(run):
    Path("lib/a.en.srt").write_text(SRT)
    Path("lib/a.de.srt").write_text(SRT)
    Path("lib/lost.srt").write_text(SRT.replace("nine", "\x1b[2J"))
    Image.new("RGB", (16, 16), "green").save("lib/deep/cover.jpg")
    found = run("find", "which pier does the ferry leave?", "lib", "--json")
    assert places(found) == [("lib/a.mp4", 12, 15), ("lib/lost.srt", 12, 15)]
    assert FERRY in [quote for moment in found for quote in moment["quotes"]]
    assert '0:12 to 0:15 "the ferry leaves pier \\x1b[2J"' in run("find", "ferry pier", "lib")
    assert places(run("find", "green", "lib", "--json")) == [("lib/a.mp4", 10, 14)]


def test_each_video_has_its_own_subtitles_and_bad_ones_cost_it_no_frames(run):
    write_colours("lib/deep/a.mp4", ("white", 20))
    Path("lib/a.srt").write_text(SRT)
    Path("lib/deep/b.de.srt").write_text("no subtitles")
    Path("lib/deep/b.fr.srt").write_text("no subtitles")
    assert places(run("find", "ferry pier", "lib", "--json")) == [("lib/a.mp4", 12, 15)]
    assert len(run("find", "black", "lib", "--json")) == 2 and "Only the frames" in run.err
    Path("q.csv").write_text("video,question\nlib/a.mp4,which ferry pier?\n")
    run("find", "--table", "q.csv", "--out", "found.jsonl")
    assert json.loads(Path("found.jsonl").read_text())["quotes"] == [FERRY]


def test_a_stated_time_is_followed_and_videos_that_end_before_it_are_told_of(run):
    assert places(run("find", "green at 0:12", "lib", "--json")) == [("lib/a.mp4", 10, 14)]
    assert places(run("find", "red after 1:00", "lib", "--json")) == [("lib/deep/b.mp4", 908, 917)]
    assert 'too short for "after 1:00"' in run.err


def test_an_unreadable_video_is_named_and_mistakes_are_refused(run):
    Path("lib/bad.mp4").write_text("no video")
    Path("empty").mkdir()
    assert "lib/a.mp4" in run("find", "green", "lib")
    assert "bad.mp4" in run.err and "1 of 3 videos were not searched" in run.err
    for words, message in [
        (["green", "lib/bad.mp4"], "bad.mp4"),
        (["green", "absent"], "absent is no file or folder"),
        (["green", "empty"], "holds no videos"),
        ([" ", "lib"], "is empty"),
        (["green"], "Give a text and the paths"),
        (["green", "lib", "--top", 0], "--top must be"),
        (["green", "lib", "--index-frames", 0], "--index-frames must be"),
        (["--table", "q.csv"], "--table needs --out"),
        (["--table", "q.csv", "--out", "lib/a.mp4"], "--out must end in"),
    ]:
        run("find", *words, status=2)
        assert message in run.err


def test_a_budget_is_said_in_the_answer(run):
    note = "Only a frame every 9.17 s was searched"
    assert note in run("find", "blue", "lib/deep", "--index-frames", 100)
    assert note in run("ask", "ColourReader", "lib/deep/b.mp4", "blue?", "--index-frames", 100)
    assert run("find", "cats", "lib", "--index-frames", 100, "--json") == [] and note in run.err
    assert "Only" not in run("find", "blue", "lib/a.mp4", "--index-frames", 100)


@pytest.mark.parametrize("out", ["found.jsonl", "found.csv", "found.xlsx"])
def test_a_table_gives_a_dump_that_score_takes(run, out):
    Path("subs").mkdir()
    Path("subs/gone.srt").write_text(SRT)
    rows = [
        ("a", "green", 10, 14),
        ("gone", "ferry pier", 12, 15),
        ("a", "cats", 0, 1),
        ("x", "red", 0, 1),
    ]
    lines = (
        dict(qid=n, vid=v, query=q, duration=20, relevant_windows=[s])
        for n, (v, q, *s) in enumerate(rows)
    )
    Path("q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    words = "--table", "q.jsonl", "--subtitles", "subs", "--out", out
    assert "Searched 3 of 4 rows, 1 by their text alone, 1 with no match" in run("find", *words)
    assert 'neither a file nor any text for "x"' in run.err
    run("find", *words, "--strict", status=3)
    run("score", out, "--ann", "q.jsonl", "--json")
    scores = json.loads(run.out)
    assert (scores["iou@0.7"], scores["map"]) == (50, 50)


def test_the_reader_gets_frames_of_each_moment_in_order_and_they_are_cut(run):
    questions = "what is black?", "which comes first, the red wall or the white one?", "a giraffe?"
    twice, order, absent = run(
        "ask", "ColourReader", "lib/deep/b.mp4", *questions, "--json", "--cut", "c"
    )
    assert sorted(round(start) for start, *_ in twice["moments"]) == [700, 904]
    assert (
        twice["prediction"] == "black black black black"
        and twice["span"] == twice["moments"][0][:2]
    )
    assert order["prediction"] == "white white red red"
    assert absent["moments"] == absent["clips"] == [] and set(absent["clip_scores"]) == {0}
    assert sorted(map(Path, twice["clips"] + order["clips"])) == sorted(Path("c").iterdir())


def test_ask_prints_times_and_a_timeline(run):
    printed = run("ask", "ColourReader", "lib/a.mp4", "what is green?", "is there a giraffe?")
    assert "Evidence  0:10 to 0:14 (score 0.95)" in printed
    assert f"Timeline  0:00 |{'-' * 20}{'#' * 8}{'-' * 12}| 0:20" in printed
    assert "Nothing matches. The answer comes from the whole video" in printed


def test_speech_is_evidence_and_a_chat_model_reads_it(run, monkeypatch):
    cues = [Cue(1, 3, "welcome everyone"), Cue(*FERRY), Cue(16, 18, "thanks and goodbye")]
    monkeypatch.setattr(Transcriber, "cues", lambda self, video: cues)
    asked = "lib/a.mp4", "which pier does the ferry leave?"
    (found,) = run("ask", "ColourReader", *asked, "--transcribe", "--json")
    assert found["quotes"] == [FERRY] and found["span"] == [12, 15]
    assert "pier nine" in found["reply"] and "welcome" not in found["reply"]
    assert '0:12 to 0:15 "the ferry' in run("find", *asked[::-1], "--transcribe")


def test_blip_takes_evidence_from_subtitles_and_warns_that_it_sees_no_order(run, tiny):
    Path("a.srt").write_text(SRT)
    printed = run("ask", tiny("blip"), "lib/a.mp4", "which ferry pier?", "--subtitles", "a.srt")
    assert 'Quoted    0:12 to 0:15 "the ferry' in printed and "order" not in run.err
    run("ask", tiny("blip"), "lib/a.mp4", "is red shown before green?")
    assert "cannot see the order" in run.err


def test_a_notebook_shows_frames_of_results_that_stay_plain(tiny):
    ask = apis.VideoQAInferencer("ColourReader", evidence=tiny("siglip"))
    video = Path("lib/a.mp4").rename("lib/<b>.mp4")
    for result in ask(video, "<b>green"), apis.find("green", video, evidence_model=tiny("siglip")):
        page = result._repr_html_()
        assert page.count("<img") == 1 and "<b>" not in page
        copy = pickle.loads(pickle.dumps(result))
        assert copy == result and type(copy) in (dict, list) and json.dumps(result)
