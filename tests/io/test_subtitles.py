import json
import shutil
import subprocess

import pytest

from mmvqa.errors import UserError
from mmvqa.io import Record
from mmvqa.io.subtitles import Cue, SubtitleFinder, as_lines, read_subtitles
from tests.videos import write_numbered

CUES = [Cue(0.5, 1.0, "Tom & Zoé say 3 < 4"), Cue(1.5, 2.0, "42")]
SRT = """1
00:00:00,500 --> 00:00:01,000
<font color="white">Tom & <i>Zoé</i></font>
say 3 < 4

2
00:00:01,200 --> 00:00:01,300


3
00:00:01,500 --> 00:00:02,000
42
"""
VTT = """WEBVTT - a title

STYLE
::cue { color: red }

the first
00:00.500 --> 00:01.000 align:start
<v Bob>Tom &amp; Zoé
say 3 &lt; 4

NOTE not spoken

the second
00:00:01.500 --> 00:00:02.000
42
"""
FILES = {
    "a.srt": SRT,
    "a.vtt": VTT,
    "a.json": json.dumps(
        [dict(start=f"00:00:0{c.start:.3f}", end=f"00:00:0{c.end:.3f}", line=c.text) for c in CUES]
    ),
    "b.JSON": json.dumps([dict(timestamp=c[:2], text=f" {c.text}") for c in CUES[::-1]]),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r"), ("cp1252", "\r\n")],
)
def test_every_format_reads_the_same_however_it_was_saved(name, encoding, newline, tmp_path):
    (tmp_path / name).write_text(FILES[name], encoding, newline=newline)
    assert read_subtitles(tmp_path / name) == CUES


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize(
    ("name", "codec"), [("b.mp4", "mov_text"), ("b.mkv", "ass"), ("b.ass", "ass")]
)
def test_a_track_inside_a_video(name, codec, tmp_path):
    (tmp_path / "a.srt").write_text(SRT)
    video = write_numbered(tmp_path / "a.mp4")
    command = ["ffmpeg", "-v", "error", "-i", video, "-i", tmp_path / "a.srt", "-c:v", "copy"]
    subprocess.run([*command, "-c:s", codec, tmp_path / name], check=True)
    found = read_subtitles(tmp_path / name)
    assert [cue.text for cue in found] == [cue.text for cue in CUES]
    assert [cue.start for cue in found] == pytest.approx([0.5, 1.5], abs=0.01)
    assert read_subtitles(video) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.vtt", VTT.replace("00:00.500", "0.5")),
        ("a.srt", SRT.replace("00:00:01,500", "1,5")),
        ("a.srt", "Just a transcript.\nNo times."),
        ("a.vtt", "Just a transcript.\nNo times."),
        ("a.json", '{"title": "not subtitles"}'),
        ("a.json", '[{"start": "soon", "end": "late", "line": "x"}]'),
        ("a.json", '[{"timestamp": [0, 1], "text": 3}]'),
    ],
)
def test_no_cue_is_lost_in_silence(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=f"Cannot read the subtitles .*{name}"):
        read_subtitles(tmp_path / name)


def test_an_empty_file_and_a_cue_with_no_end(tmp_path):
    (tmp_path / "a.srt").write_text("\n")
    (tmp_path / "a.vtt").write_text("WEBVTT\n")
    (tmp_path / "a.json").write_text('[{"timestamp": [3, null], "text": "bye"}]')
    found = [read_subtitles(tmp_path / f"a.{kind}") for kind in ("srt", "vtt", "json")]
    assert found == [[], [], [Cue(3, 3, "bye")]]


def test_a_videos_file_is_found_by_its_name(tmp_path):
    names = (
        "a.vtt a.en.srt b.de.srt b.en-GB.vtt c_en.json x/d.srt y/d.srt e.de.srt e.fr.srt f.1.srt"
    )
    for name in [*names.split(), "g.mp4"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def find(video, **fields):
        found = SubtitleFinder(tmp_path).find(Record("0", video, "?", **fields), tmp_path / video)
        return found and found.relative_to(tmp_path).as_posix()

    expected = {"a": "a.vtt", "b": "b.en-GB.vtt", "c": "c_en.json", "y/d": "y/d.srt", "g": "g.mp4"}
    assert {name: find(f"{name}.mp4") for name in expected} == expected
    assert (find("f.1.mp4"), find("f.mp4")) == ("f.1.srt", None)
    assert find("z.mp4", subtitle_file="c_en.json") == "c_en.json"
    for video in ("e.mp4", "d.mp4"):
        with pytest.raises(UserError, match="could be any of these"):
            find(video)


def test_the_budget_keeps_the_lines_nearest_to_the_frames_in_their_order():
    cues = [Cue(10 * n, 10 * n + 2.5, f"line {n}") for n in range(10)]
    assert as_lines(cues, [71, 12], 42) == ["[00:10-00:13] line 1", "[01:10-01:13] line 7"]
    assert len(as_lines(cues, [0], 8000)) == 10
    assert as_lines([Cue(0, 1, "a" * 99)], [0], 20) == ["[00:00-00:01] aaaaa"]


def test_two_videos_of_one_name_do_not_share_a_file(tmp_path):
    for name, content in {"a/1.srt": "", "a/1.mp4": "x", "copy/1.mp4": "x", "b/1.mp4": "y"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    finder, record = SubtitleFinder(tmp_path), Record("0", "1.mp4", "?")
    assert finder.find(record, tmp_path / "a/1.mp4") == finder.find(record, tmp_path / "copy/1.mp4")
    with pytest.raises(UserError, match="could be the subtitles of"):
        finder.find(record, tmp_path / "b/1.mp4")


def test_rolling_captions_give_each_line_once(tmp_path):
    shown = [
        (0, 2, "one"),
        (2, 2.01, "one"),
        (2.01, 5, "one\ntwo"),
        (5, 5.01, "two"),
        (5.01, 7, "two\nsix"),
    ]
    blocks = (f"00:{start:06.3f} --> 00:{end:06.3f}\n{text}" for start, end, text in shown)
    (file := tmp_path / "a.vtt").write_text("\n\n".join(["WEBVTT", *blocks]))
    assert [(round(c.start), c.end, c.text) for c in read_subtitles(file)] == [
        (0, 2, "one"),
        (2, 5, "two"),
        (5, 7, "six"),
    ]
