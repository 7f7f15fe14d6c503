"""Files of queries, which have spans or nothing in place of answers."""

import json

import pytest

from mmvqa.errors import UserError
from mmvqa.io.annotations import read_annotations
from mmvqa.io.records import Record
from mmvqa.io.subtitles import SubtitleFinder
from mmvqa.io.video_finder import VideoFinder

VIDEO = "-a1_60.0_210.0"
QUERY = dict(qid=7, query="A dog digs.", duration=150, vid=VIDEO)


def test_qvhighlights_with_its_windows_and_without(read):
    marked = QUERY | dict(relevant_windows=[[2, 8], [20, 24]], saliency_scores=[[1, 2, 4]])
    for row, spans in ((marked, ((2, 8), (20, 24))), (QUERY, None)):
        assert read([row]) == [Record("7", VIDEO, "A dog digs.", spans=spans, duration=150)]


@pytest.mark.parametrize("duration", ["long", 0, -3])
def test_a_bad_duration_is_refused(read, duration):
    with pytest.raises(UserError, match=r"is not a time|Give its length"):
        read([QUERY | dict(duration=duration)])


@pytest.mark.parametrize("video", ["video", "vid"])
def test_a_query_is_the_question_unless_there_is_one(read, video):
    table = f"{video},Query,duration\na,A dog.,9\n"
    assert read(table) == [Record("a_0", "a", "A dog.")]
    assert read(table, columns=dict(duration="duration"))[0].duration == 9
    assert read(f"qid,{video},query,question\n1,a,A dog.,Who?\n")[0].question == "Who?"


def test_names_with_dots_find_their_videos_and_captions(read, tmp_path):
    for stem in (VIDEO, "-a1_60.0_210", "-a1_60"):
        for suffix in (".mp4", ".vtt"):
            (tmp_path / f"{stem}{suffix}").touch()
    (record,), video = read([QUERY]), VideoFinder(tmp_path).find(VIDEO)
    assert video == tmp_path / f"{VIDEO}.mp4"
    for given in (video, None):
        assert SubtitleFinder(tmp_path).find(record, given) == tmp_path / f"{VIDEO}.vtt"


def test_nextgqas_spans_are_found_beside_their_split(tmp_path):
    for split in ("val", "test"):
        (tmp_path / f"{split}.csv").write_text("video_id,qid,question,answer,a0,a1\n7,1,Q,y,x,y\n")
    spans = {"7": dict(duration=8, location={"1": [[0, 2]]})}
    (tmp_path / "gsub_val.json").write_text(json.dumps(spans))
    (record,) = read_annotations(tmp_path / "val.csv")
    assert (record.spans, record.duration) == (((0, 2),), 8)
    assert read_annotations(tmp_path / "val.csv", columns=dict(spans=""))[0].spans is None
    assert read_annotations(tmp_path / "test.csv")[0].spans is None
