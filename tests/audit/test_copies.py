"""Videos that share a source stay together, and are reported where they span two splits."""

import json
import shlex

import numpy as np
import pytest
from PIL import Image

from mmvqa.apis import audit
from mmvqa.audit.data.same_frames import alike_in_frames
from mmvqa.cli import main
from mmvqa.datasets.planted.render import render
from mmvqa.datasets.planted.script import write_script
from mmvqa.io import Record
from mmvqa.io.annotations import read_annotations
from mmvqa.repair.fitting import held_out
from tests.videos import write_video


def footage(seed, frames=12):
    """A camera pans over random blots."""
    blots = np.random.default_rng(seed).integers(256, size=(5, 9, 3), dtype=np.uint8)
    view = np.asarray(Image.fromarray(blots).resize((64 + 2 * frames, 48), Image.BICUBIC))
    return np.stack([view[:, 2 * step : 2 * step + 64] for step in range(frames)])


def pairs_in(folder, videos):
    for name, frames in videos.items():
        write_video(folder / f"{name}.mp4", np.ascontiguousarray(frames))
    found, _ = alike_in_frames({name: folder / f"{name}.mp4" for name in videos})
    return {tuple(sorted((pair.first, pair.second))) for pair in found}


def test_reversed_joined_stacked_and_trimmed_copies_are_found(tmp_path):
    a, b, c, d, e, f = map(footage, range(6))
    videos = dict(a=a, b=b, c=c, d=d, e=e, f=f, black=0 * a, black2=0 * a)
    videos |= dict(reverse=a[::-1, ::2, ::2], join=np.concatenate([b, c]), trim=e[3:8])
    videos["stack"] = np.concatenate([d, d[::-1]], 1)
    expected = {("a", "reverse"), ("b", "join"), ("c", "join"), ("d", "stack"), ("e", "trim")}
    assert pairs_in(tmp_path, videos) == expected


def test_videos_on_the_same_stage_are_no_copies(tmp_path):
    videos = {str(n): render(write_script("scene", 0, "train", n)) for n in range(40)}
    assert pairs_in(tmp_path, videos) == set()


def reversals(numbers, reworded=False):
    """A video and its reversed copy have opposite answers. "Still" is never right."""
    return [
        dict(video=f"{n}{way}", film=f"film{n}", options=options, answer=f"thing{n} {way}")
        | dict(question=f"which way{' now' * reworded * (way == 'up')}?")
        for n in numbers
        for way in ("up", "down")
        for options in [[f"thing{n} {end}" for end in np.roll(["up", "down", "still"], n)]]
    ]


def run(folder, rows, training=None, **settings):
    (ann := folder / "test.json").write_text(json.dumps(rows))
    (train := folder / "train.json").write_text(json.dumps(training))
    found = audit(
        {}, ann=ann, train_ann=training and train, out=folder, scenes="colors", **settings
    )
    return found, {finding["topic"]: finding for finding in found["findings"]}


def test_copies_no_longer_hide_that_the_options_give_answers_away(tmp_path):
    found, findings = run(tmp_path, reversals(range(100)))
    assert found["baselines"]["options_only"]["value"] == 50 and found["hard_questions"] == 100
    assert (found["videos"], len(found["copies"]["groups"])) == (200, 100)
    assert (findings["options"]["level"], findings["copies"]["level"]) == ("shortcut", "note")
    assert all(record.source for record in read_annotations(tmp_path / "hard.jsonl"))


def test_a_baseline_below_chance_earns_no_tick_until_a_column_names_the_sources(tmp_path):
    rows = reversals(range(100), reworded=True)
    found, findings = run(tmp_path, rows)
    assert "options_only" in found["below_chance"] and findings["options"]["level"] == "note"
    assert "--column source=" in findings["options"]["detail"]
    found, findings = run(tmp_path, rows, ann_options=dict(columns=dict(source="film")))
    assert found["below_chance"] == [] and findings["options"]["level"] == "shortcut"


@pytest.mark.parametrize("by", ["questions", "name", "frames"])
def test_a_source_in_both_splits_is_reported_with_a_way_around_it(tmp_path, by):
    rows, settings = reversals(range(24), reworded=by != "questions"), {}
    test, training = rows[:6:2] + rows[24::2], rows[1:24:2]
    if by == "name":
        settings["ann_options"] = dict(columns=dict(source="film"))
    for row in test + training if by == "frames" else ():
        frames = footage(int(row["film"][4:]))[:: 1 if "up" in row["video"] else -1]
        write_video(tmp_path / f"{row['video']}.mp4", frames.copy())
        settings["videos"] = tmp_path
    found, findings = run(tmp_path, test, training, **settings)
    assert found["copies"]["in_training"] == ["0up", "1up", "2up"]
    assert {pair["by"] for pair in found["copies"]["examples"]["overlap"]} == {by}
    assert findings["overlap"]["headline"] in found["summary"]
    arguments = shlex.split(findings["overlap"]["command"])[1:]
    assert len(read_annotations(arguments[2])) == 12 and main(arguments) == 0
    assert "overlap" not in run(tmp_path, test[3:], training, **settings)[1]


def test_a_repair_is_never_fitted_to_a_copy_of_what_judges_it():
    records = [Record(str(n), f"v{n}", "?", source=f"film{n % 10}") for n in range(40)]
    fitted = []
    held_out(lambda pairs: fitted.append([r.source for r, _ in pairs]), records, records)
    assert [(len(part), len(set(part))) for part in fitted] == [(32, 8)] * 5


def test_tempcompass_options_give_answers_away_and_gemini_avoids_a(real_data, tmp_path):
    log = real_data / "logs/tempcompass_gemini.json"
    found = audit({}, ann=log, predictions={"gemini": log}, out=tmp_path)
    for name in ("options_only", "blind"):
        assert found["baselines"][name]["value"] == pytest.approx(40.7, abs=1.5)
    flags = {(f["model"], f["topic"]) for f in found["findings"] if f["level"] == "shortcut"}
    assert flags == {(None, "options"), ("gemini", "position")} and "option A" in found["summary"]
