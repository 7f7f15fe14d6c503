"""`mmvqa repair` cures what is there, leaves alone what is not, and writes a model."""

import json

import numpy as np
import pytest

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.evaluation.calibration import calibration_error
from mmvqa.io.annotations import read_annotations
from mmvqa.registry import MODELS
from tests.chat_server import chat_server, completion
from tests.pretrained import write_tiny
from tests.repair.simulated import Simulated, draws, write_model, write_questions
from tests.stored import CLIP, MODEL


def run(*words):
    return main(list(map(str, words)))


def repair(folder, kind="choice", seed=0, max_error=None, decline=False, **settings):
    """Fit on 20 videos."""
    ann = write_questions(folder / "fit.jsonl", kind, range(20), 16, seed)
    model, out = write_model(folder / "model.py", **settings), folder / "fixed.json"
    return apis.repair(model, ann=ann, out=out, max_error=max_error, decline=decline)


def on_other_videos(folder, model, kind="choice"):
    """Return the dump's rows and whether each is right."""
    ann = write_questions(folder / "other.jsonl", kind, range(20, 30), 40, seed=99)
    assert run("test", folder / model, "--ann", ann, "--data-root", folder, "--work-dir", folder,
               "--dump", folder / "dump.jsonl") == 0  # fmt: skip
    rows = [json.loads(line) for line in (folder / "dump.jsonl").open()]
    pairs = zip(rows, read_annotations(ann), strict=True)
    return rows, np.array([row["prediction"] == record.answer for row, record in pairs])


@pytest.mark.parametrize("kind", ["choice", "yes_no"])
def test_a_leaning_is_removed_and_the_gain_holds_on_other_videos(kind, folder):
    found = repair(folder, kind, leaning=3)
    assert found["gain"]["low"] > 0 and found["gain"]["value"] > 10
    before, after = (on_other_videos(folder, m, kind)[1].mean() for m in ("model.py", "fixed.json"))
    assert after - before > 0.1
    assert after == pytest.approx(0.58 if kind == "choice" else 0.8, abs=0.06)  # With no leaning.


def test_a_model_with_no_fault_is_left_alone(folder, capsys):
    kept = [repair(folder, seed=seed)["kept"] for seed in range(3)]
    assert kept == [[]] * 3 and json.loads((folder / "fixed.json").read_text())["repairs"] == []
    assert on_other_videos(folder, "fixed.json")[0] == on_other_videos(folder, "model.py")[0]
    flags = "--ann", folder / "fit.jsonl", "--out", folder / "fixed.json"
    assert run("repair", folder / "model.py", *flags) == 0
    assert "Nothing helps" in capsys.readouterr().out


def test_an_overconfident_model_is_calibrated_and_keeps_its_answers(folder):
    assert repair(folder, "open", sharpness=4)["kept"] == ["Calibrated confidence"]
    (old, right), (new, _) = (
        on_other_videos(folder, m, "open") for m in ("model.py", "fixed.json")
    )
    assert [row["prediction"] for row in old] == [row["prediction"] for row in new]
    errors = [calibration_error([row["confidence"] for row in rows], right) for rows in (old, new)]
    assert errors[0] > 20 and errors[1] < 7


def test_a_threshold_keeps_the_error_down_or_is_not_set(folder, capsys):
    assert repair(folder, skill=1.8, max_error=20)["threshold"]["error_bound"] <= 20
    rows, right = on_other_videos(folder, "fixed.json")
    answered = np.array([row["declined"] is None for row in rows])
    assert 0.3 < answered.mean() < 1 and right[answered].mean() > 0.8 > right.mean()
    flags = "--ann", folder / "fit.jsonl", "--out", folder / "fixed.json", "--max-error", 1
    assert run("repair", folder / "fixed.json", *flags) == 0
    assert "cannot support" in capsys.readouterr().out
    assert "DeclineBelow" not in (folder / "fixed.json").read_text()


def test_a_premise_check_is_measured_and_kept(folder):
    (step,) = (s for s in repair(folder, "open", decline=True)["steps"] if s["kept"])
    assert step["before"] == 0 and step["after"] > 50
    ask = apis.VideoQAInferencer(folder / "fixed.json")
    found = ask([folder / "0.mp4", folder / "1.mp4"], "what is the red ball [cat]?")["predictions"]
    assert found[0]["declined"] is None and "red ball" in found[1]["declined"]


def favours_a(frames, question, options):
    """Knows a third of the answers, and otherwise takes the first option."""
    truth = question.split("[")[1][:-2]
    return truth if draws(question).random() < 1 / 3 else options[0]


def flags_of(folder, model, **settings):
    ann, out = folder / "fit.jsonl", folder / "audit"
    found = apis.audit({"m": model}, ann=ann, out=out, frames=1, **settings)["findings"]
    return {finding["topic"] for finding in found if finding["level"] == "shortcut"}


def test_a_function_votes_and_loses_its_flag_though_it_gains_no_accuracy(folder, monkeypatch):
    ann, out = write_questions(folder / "fit.jsonl", each=4), folder / "fixed.json"
    found = apis.repair(favours_a, ann=ann, out=out, frames=1)
    assert found["repairs"][0] == {"type": "mmvqa.Rotations"} and found["gain"]["low"] < 0
    assert found["cost"]["answers"][0] == 1 and 3 < found["cost"]["answers"][1] < 4
    assert flags_of(folder, favours_a) - flags_of(folder, out) == {"position"}

    monkeypatch.setattr("mmvqa.checkpoints.repair_file._FUNCTIONS", {})  # As in a later process.
    with pytest.raises(UserError, match="Register that"):
        apis.VideoQAInferencer(out)
    monkeypatch.setitem(MODELS.module_dict, "favours_a", favours_a)
    assert apis.VideoQAInferencer(out)(CLIP, "[b]?", ["a", "b"])["predictions"][0]["top"]


def test_a_server_is_repaired_and_gets_the_key_only_where_the_user_says(
    folder, monkeypatch, capsys
):
    def reply(_, text, frames):
        question, *options, _ = text.split("\n")
        return completion(favours_a(frames, question, [option[3:] for option in options]))

    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    ann, out = write_questions(folder / "fit.jsonl", each=4), folder / "fixed.json"
    with chat_server(reply) as server:
        flags = "--endpoint", server.url, "--frames", 1, "--ann", ann, "--out", out
        assert run("repair", "served", *flags) == 0 == run("repair", "served", *flags)
        assert len(server.requests) == 4 * 120 and "requests, and now" in capsys.readouterr().out
        assert "not-a-real-key" not in out.read_text()
        ask = "ask", out, CLIP, "[b]?", "--options", "a", "b"
        server.keys.clear()
        assert run(*ask) == 0 and server.keys == {"Bearer none"}
        assert server.url in capsys.readouterr().err
        assert run(*ask, "--endpoint", server.url) == 0 and "Bearer not-a-real-key" in server.keys


def test_a_checkpoint_is_calibrated_and_pinned(folder, capsys):
    (model := folder / "m.pth").write_bytes(MODEL.read_bytes())
    answer = apis.VideoQAInferencer(model)(folder / "0.mp4", "who?")["predictions"][0]
    rows = [f"{n}.mp4,who?,somebody" for n in range(30) for _ in range(2)]
    (ann := folder / "q.csv").write_text("\n".join(["video,question,answer", *rows]))
    out = folder / "fixed.json"
    assert run("repair", model, "--ann", ann, "--out", out) == 0
    (now,) = apis.VideoQAInferencer(out)(folder / "0.mp4", "who?")["predictions"]
    assert now["prediction"] == answer["prediction"] and now["confidence"] < 0.05
    assert answer["confidence"] > 0.2
    with model.open("ab") as file:
        file.write(b"\0")
    assert run("ask", out, CLIP, "who?") == 2 and "other weights" in capsys.readouterr().err


def test_every_way_is_tried_on_a_chat_model_whose_folder_is_then_pinned(folder, tiny, monkeypatch):
    write_tiny("smolvlm", folder / "chat")
    ann = write_questions(folder / "fit.jsonl", videos=range(5), each=1)
    monkeypatch.chdir(folder)
    settings = dict(evidence=tiny("siglip"), frames=2, max_new_tokens=2)
    found = apis.repair("chat", ann=ann, out="fixed.json", **settings)
    assert [step["name"].split()[-1] for step in found["steps"]] == [
        "evidence",
        "letters",
        "rotation",
    ]
    monkeypatch.chdir(folder.parent)
    assert apis.VideoQAInferencer(folder / "fixed.json").model.num_frames == 2
    with pytest.raises(UserError, match="holds its model's flags"):
        apis.VideoQAInferencer(folder / "fixed.json", frames=3)
    write_tiny("smolvlm", folder / "chat", std=0.3)
    with pytest.raises(UserError, match="other weights"):
        apis.VideoQAInferencer(folder / "fixed.json")


def test_a_second_run_asks_nothing_again(folder, monkeypatch):
    first = repair(folder, "open", sharpness=4)
    monkeypatch.setattr(Simulated, "generate", lambda *_: pytest.fail("It was asked again."))
    assert repair(folder, "open", sharpness=4) == first


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.update(format_version=2), "Upgrade mmvqa"),
        (lambda file: file.pop("repairs"), "is damaged"),
        (lambda file: file.update(repairs=[{"type": "os.system"}]), "No repair is registered"),
        (lambda file: file.update(repairs=[{"type": "mmvqa.ZeroShot"}]), "No repair is registered"),
        (
            lambda f: f.update(repairs=[dict(type="DeclineBelow", confidence="nan")]),
            "cannot be built",
        ),
        (lambda file: file["model"]["reader"].update(type="os.system"), "is refused"),
        (lambda file: file["pipeline"][0].update(type="subprocess.run"), "is refused"),
        (lambda file: file["model"].update(type="mmvqa.ERM"), "is damaged"),
        (lambda file: file["model"].update(num_frames=10**9), "past the limit"),
        (lambda file: file["pipeline"].clear(), "is damaged"),
    ],
)
def test_a_bad_file_is_refused(change, message, folder):
    ann = write_questions(folder / "fit.jsonl", videos=range(5), each=1)
    apis.repair(write_model(folder / "model.py"), ann=ann, out=(out := folder / "fixed.json"))
    change(content := json.loads(out.read_text()))
    out.write_text(json.dumps(content))
    with pytest.raises(UserError, match=message):
        apis.VideoQAInferencer(out)


def test_mistakes_are_named_and_spoil_nothing(folder, capsys):
    model, few = write_model(folder / "model.py"), folder / "few.json"
    few.write_text(json.dumps([dict(video="0.mp4", question="who?", answer="me")]))
    for flags, message in [
        (("--out", folder / "x.txt"), "ends in .json"),
        (("--out", few), "would overwrite"),
        (("--out", folder / "x.json"), "at least 5"),
        (("--out", folder / "x.json", "--max-error", 100), "between 0 and 100"),
    ]:
        assert run("repair", model, "--ann", few, *flags) == 2
        assert message in capsys.readouterr().err
    assert len(read_annotations(few)) == 1 and not (folder / "x.json").exists()


def test_a_moderate_bias_is_flagged_on_a_few_videos(folder):
    def leans(frames, question, options):
        is_sure = draws(question).random() < 0.75
        return question.split("[")[1][:-2] if is_sure else options[0]

    write_questions(folder / "fit.jsonl", videos=range(20), each=8)
    assert "position" in flags_of(folder, leans)


def test_an_audit_skips_the_probes_that_could_find_nothing(folder, tiny):
    ann, out = write_questions(folder / "q.jsonl", videos=range(2), each=1), folder / "audit"
    flags = "--no-evidence", "--frames", 1, "--ann", ann, "--out", out
    assert run("audit", tiny("smolvlm"), *flags) == 0
    (model,) = json.loads((out / "audit.json").read_text())["models"]
    assert model["probes"].keys() == {"swapped_video", "no_video"}
    assert "never sees their order" in model["skipped"]["rotated_options"]
    assert "single frame" in (out / "report.html").read_text()
