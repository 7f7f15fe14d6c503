"""``POST /find``, and what the server keeps of the videos that it indexes."""

import json
import shutil

import pytest

from mmvqa.cli import main
from tests.app.test_service import call, post
from tests.app_server import served

FERRY = [10, 13, "the ferry leaves pier nine"]


def find(address, video, text, **fields):
    files = {"video": (video.name, video.read_bytes())}
    return call("POST", f"{address}find", files=files, data={"text": text, **fields})


def spans(reply):
    return sorted((round(one["start"]), round(one["end"])) for one in reply.json()["moments"])


def test_find_gives_what_the_command_does(colours, scenes, tiny, bert, capsys, monkeypatch):
    monkeypatch.chdir(scenes.parent)
    models = ["--evidence-model", str(tiny("siglip")), "--text-model", str(bert)]
    with served(colours(subtitles=scenes.parent)) as address:
        for text in "green", "ferry pier", "a giraffe":
            reply = find(address, scenes, text).json()
            assert main(["find", text, scenes.name, "--json", *models]) == 0
            lines = capsys.readouterr().out.splitlines()
            assert reply == {"moments": list(map(json.loads, lines)), "warnings": []}
        assert spans(find(address, scenes, "green")) == [(4, 8), (14, 16)]
        assert len(spans(find(address, scenes, "green", top=1))) == 1
        for text, fields, cause in [
            (" ", {}, "is empty"),
            ("w" * 2001, {}, "limit of 2,000"),
            ("green", dict(top=0), "top: "),
            (["red", "green"], {}, "Give `text` once"),
        ]:
            reply = find(address, scenes, text, **fields)
            assert reply.status_code == 422 and cause in reply.json()["detail"]
        detail = find(address, scenes.with_suffix(".srt"), "green").json()["detail"]
        assert "trip.srt" in detail and "mmvqa_uploads" not in detail


@pytest.mark.parametrize("subtitles", ["", "trip.srt"], ids=["folder", "file"])
def test_an_upload_has_the_subtitles_of_its_own_name(subtitles, colours, scenes):
    shutil.copy(scenes.with_suffix(".srt"), scenes.with_name("video.srt"))
    with served(colours(subtitles=scenes.parent / subtitles)) as address:
        other = post(address, ("other.mp4", scenes.read_bytes()), "which pier has a ferry?").json()
        assert other["warnings"] == ["other.mp4 has no subtitles."]
        assert other["predictions"][0]["quotes"] is None
        for _ in range(2):
            (row,) = post(address, scenes, "which pier has a ferry?").json()["predictions"]
            assert FERRY in row["quotes"]


def test_a_model_with_no_encoder_loads_one_to_search(trained, seen, scenes, tiny, monkeypatch):
    monkeypatch.setattr("mmvqa.app.searching.IMAGE_MODEL", str(scenes.parent))
    with served(trained) as address:
        assert "The server cannot search" in find(address, scenes, "blue").json()["detail"]
    monkeypatch.setattr("mmvqa.app.searching.IMAGE_MODEL", str(tiny("siglip")))
    with served(trained) as address:
        assert spans(find(address, scenes, "blue")) == [(8, 14)]


def test_uploads_leave_nothing_in_the_cache(colours, trained, scenes, seen, cache_dir, stored):
    def files():
        return {path for path in cache_dir.rglob("*") if path.is_file()}

    with served(colours(subtitles=scenes.parent)) as address, served(trained) as second:
        before = files()
        assert post(second).status_code == post(address, scenes, "green?").status_code == 200
        upload = {"video": (scenes.name, scenes.read_bytes())}
        key = call("POST", f"{address}page/videos", files=upload).json()["id"]
        for route, body in [
            (f"videos/{key}/index", {}),
            ("answer", dict(video=key, question="is it blue?", options=[])),
            ("check", dict(video=key, question="is it blue?", options=[])),
            ("find", dict(video=key, text="ferry")),
            (f"videos/{key}/clips", dict(start=4, end=8)),
        ]:
            assert '"result"' in call("POST", f"{address}page/{route}", json=body).text
        assert '"result"' in call("GET", f"{address}page/videos/{key}/thumbnails?at=1").text
        assert seen == ["red", "green", "blue", "white"]
        assert files() == before
        folder = stored()[0].parent.parent
        call("DELETE", f"{address}page/videos/{key}")
        assert list(folder.iterdir()) == []
