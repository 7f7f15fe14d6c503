"""Functions, files of predictions and the data alone, through the public interface."""

import json
from collections import Counter

import numpy as np
import pytest

from mmvqa.apis import audit
from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.io.annotations import read_annotations
from mmvqa.io.video import reading
from tests import biased_models
from tests.biased_models import write_questions


def run(models, ann, **settings):
    return audit(models, ann=ann, out=ann.parent / "out", **{"scenes": "colors"} | settings)


def topics(found, model, level="shortcut"):
    return {f["topic"] for f in found["findings"] if (f["model"], f["level"]) == (model, level)}


def command(out, *arguments):
    assert main(["audit", *map(str, arguments), "--out", str(out)]) == 0
    return json.loads((out / "audit.json").read_text())


def test_each_bias_is_flagged_and_a_perfect_function_is_not(clips, tmp_path):
    train = write_questions(tmp_path / "train.json", clips, 120, seed=1, agreement=0.9)
    ann = write_questions(tmp_path / "test.json", clips, 100, seed=2)
    names = "perfect", "blind", "scene_following", "first_frame_only", "always_a"
    found = run({name: getattr(biased_models, name) for name in names}, ann, train_ann=train)
    assert {name: topics(found, name) for name in (None, *names)} == {
        None: {"scene"},
        "perfect": set(),
        "blind": {"video"},
        "scene_following": {"scene"},
        "first_frame_only": {"frames"},
        "always_a": {"video", "position"},
    }
    assert topics(found, "perfect", "warning") == set()
    assert found["summary"].startswith("blind, scene_following, first_frame_only and always_a do n")
    assert found["findings"][0]["headline"] == "blind does not clearly beat guessing."

    models = {model["name"]: model for model in found["models"]}
    assert models["perfect"]["circular"]["accuracy"]["value"] == 100
    assert models["always_a"]["circular"]["accuracy"]["value"] == 0
    assert models["always_a"]["positions"]["places"]["A"]["right"] == pytest.approx(25)
    assert models["perfect"]["robustness"]["paired"]["value"] == 100
    assert models["blind"]["robustness"]["paired"]["value"] == 0
    probes = {
        name: probe["same_answer"]["value"] for name, probe in models["perfect"]["probes"].items()
    }
    assert probes["reversed_time"] == probes["first_frame"] < 40


def test_data_without_a_shortcut_seldom_raises_a_flag(clips, tmp_path):
    flagged = 0
    for seed in range(8):
        ann = write_questions(tmp_path / f"seed{seed}_.json", clips, 60, seed)
        rng = np.random.default_rng(100 + seed)
        said = {record.id: str(rng.choice(record.options)) for record in read_annotations(ann)}
        (log := tmp_path / "random.json").write_text(json.dumps(said))
        found = run({}, ann, videos=tmp_path, predictions={"random": log})
        flagged += any(finding["level"] == "shortcut" for finding in found["findings"])
    assert flagged == 0


def test_a_function_gets_what_the_interface_says_and_may_spoil_it(clips, tmp_path):
    ann, seen = write_questions(tmp_path / "q.json", clips, 3, options=False), []

    def vandal(frames, question, options):
        seen.append((frames.shape, frames.dtype, options, frames.any()))
        reply = f"The {biased_models.perfect(frames, question, options).title()}."
        frames[:] = 0
        return reply

    found = run({"vandal": vandal, "perfect": biased_models.perfect}, ann, frames=16)
    assert Counter(seen) == {
        ((16, 64, 64, 3), np.dtype("uint8"), None, True): 18,
        ((16, 64, 64, 3), np.dtype("uint8"), None, False): 3,
    }
    assert [model["accuracy"]["value"] for model in found["models"]] == [100, 100]
    assert {gap["value"] for gap in found["comparisons"][0]["probes"].values()} == {0}
    assert "ok" not in {finding["level"] for finding in found["findings"]}
    assert "that lead could be luck" in found["findings"][0]["detail"]


def test_a_video_is_decoded_once_for_all_models_and_probes(clips, tiny, tmp_path, monkeypatch):
    ann = write_questions(tmp_path / "q.json", clips, 12)
    flags = dict(videos=tmp_path, scenes="colors")
    run({"first": biased_models.perfect}, ann, **flags)  # Caches the frames' times and the scenes.
    config = tmp_path / "model.py"
    reader = dict(type="mmvqa.BLIPVQA", name=tiny("blip"))
    config.write_text(
        '_base_ = "mmvqa::zeroshot/zeroshot_blip_custom.py"\n'
        f"model = dict(reader={reader}, evidence=None, num_frames=2)"
    )
    passes, read = Counter(), reading._read
    monkeypatch.setattr(reading, "_read", lambda *a: (passes.update([a[0].path]), read(*a))[1])
    monkeypatch.setattr("mmvqa.audit.report.frames._strip", lambda *a: [])
    monkeypatch.setattr(
        "mmvqa.audit.report.frames._at_places", lambda *a: np.zeros((1, 2, 2), "u1")
    )
    run({"a": biased_models.perfect, "b": biased_models.blind, "blip": config}, ann, **flags)
    assert sorted(passes.values()) == [1] * 11 + [2]  # The last video is the first one's donor.


def test_sources_mix_and_a_limit_keeps_whole_videos(clips, tmp_path):
    rows = json.loads(write_questions(tmp_path / "q.json", clips, 10).read_text())
    rows += [row | {"question": "and which is it?"} for row in rows]
    (ann := tmp_path / "q.json").write_text(json.dumps(rows))
    records = read_annotations(ann)
    said = {r.id: f"The answer is ({'ABCD'[r.answer_index]})" for r in records[:10]}
    (log := tmp_path / "log.json").write_text(json.dumps(said))
    found = run({"mine": biased_models.perfect}, ann, predictions={"theirs": log}, limit=4)
    assert (found["videos"], found["questions"]) == (4, 8)
    assert found["comparisons"][0]["accuracy"]["value"] == -50
    assert "theirs has no prediction for 4 of the 8" in " ".join(found["notes"])
    assert {source["kind"] for source in found["sources"].values()} == {"function", "predictions"}
    assert found["models"][1]["probes"] == {} and "no_video" in found["models"][1]["skipped"]
    assert (
        "Not probed, as a file cannot be asked again" in (tmp_path / "out/report.html").read_text()
    )


def test_the_hard_questions_are_an_annotation_file(tmp_path):
    def rows(numbers):
        return [
            dict(id=n, video=f"v{n}", question=f"why {n % 2}", answer=f"a{n % 2 if n % 5 else 2}")
            | dict(window=[1, 2.5], type="why")
            for n in numbers
        ]

    (train := tmp_path / "train.json").write_text(json.dumps(rows(range(100))))
    (ann := tmp_path / "test.json").write_text(json.dumps(rows(range(100, 120))))
    found = command(tmp_path, "--ann", ann, "--train-ann", train)
    assert read_annotations(tmp_path / "hard.jsonl") == read_annotations(ann)[::5]
    assert found["hard_questions"] == 4 and found["baselines"]["blind"]["value"] == 80
    assert found["models"] == [] and "No scene shortcut was looked for." in str(found["findings"])


def test_scenes_come_from_an_image_model(clips, tiny, tmp_path, monkeypatch):
    ann = write_questions(tmp_path / "q.json", clips, 80, agreement=0.9)
    monkeypatch.setattr("mmvqa.audit.data.scene_features.IMAGE_MODEL", tiny("siglip"))
    found = audit({}, ann=ann, videos=tmp_path, out=tmp_path)
    assert found["scenes_by"] == tiny("siglip") and topics(found, None) == {"scene"}

    monkeypatch.setattr("mmvqa.audit.data.scene_features.IMAGE_MODEL", str(clips))
    found = audit({}, ann=ann, videos=tmp_path, out=tmp_path)
    assert found["scenes_by"] == "colors" and "by their colours alone" in found["notes"][1]
    with pytest.raises(UserError, match="Cannot load"):
        audit({}, ann=ann, videos=tmp_path, out=tmp_path, scenes=str(clips))


def test_mistakes_are_named(clips, tmp_path, capsys):
    ann = write_questions(tmp_path / "q.json", clips, 2)
    for models, settings, message in (
        ([biased_models.perfect], {}, "by name"),
        ({"x": 3}, {}, "not int"),
        ({"x": lambda *_: 0}, {}, "x returned int"),
        ({"x": biased_models.perfect}, {"videos": clips}, "2 video.s. cannot be used"),
        ({"x": biased_models.perfect}, {"frames": 0}, "from 1 to 1024"),
        ({"x": biased_models.perfect}, {"predictions": {"x": ann}}, "both a model and a file"),
        ({}, {"limit": 0}, "--limit"),
    ):
        with pytest.raises(UserError, match=message):
            run(models, ann, **settings)
    with pytest.raises(ZeroDivisionError, match="x was answering the question"):
        run({"x": lambda *_: 1 / 0}, ann)
    (log := tmp_path / "hard.jsonl").write_text('{"id": "q0.mp4_0", "prediction": "A"}')
    for arguments, message in (
        ([], "Give the questions"),
        (["--predictions", log], "Without --ann"),
        (["--predictions", log, "--ann", ann], "would overwrite an input"),
        (["--ann", ann, "--split", "val"], "needs --data-root"),
        (["--ann", ann, "--timeout", 3], "need --endpoint"),
        (["--ann", ann, "--endpoint", "http://127.0.0.1:1/v1"], "needs the name"),
    ):
        assert main(["audit", *map(str, arguments), "--out", str(tmp_path)]) == 2
        assert message in capsys.readouterr().err


def test_video_llava_favours_a_and_a_random_log_does_not(real_data, tmp_path):
    log = real_data / "logs" / "tempcompass_video-llava.json"
    found = command(tmp_path, "--predictions", log)
    (model,) = found["models"]
    assert model["accuracy"]["value"] == pytest.approx(100 * 720 / 1580)
    assert "tempcompass_video-llava favours option A." in found["summary"]

    ann, rng = real_data / "newer/tempcompass/multi-choice.json", np.random.default_rng(0)
    said = {r.id: "ABCDE"[rng.integers(len(r.options))] for r in read_annotations(ann)}
    (log := tmp_path / "random.json").write_text(json.dumps(said))
    found = command(tmp_path, "--predictions", log, "--ann", ann)
    assert found["models"][0]["positions"]["verdict"] == "even"


def test_tgif_qas_action_options_give_answers_away(real_data, tmp_path):
    found = command(tmp_path, "--ann", real_data / "tgif" / "Test_action_question.csv")
    assert "options" in topics(found, None)
