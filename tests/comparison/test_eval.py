import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.errors import UserError
from tests.chat_server import chat_server, completion
from tests.counting_reader import calls
from tests.toy import COLORS, toy_config

BOTH = ["--ann", "open.json", "choice.json", "--videos", "videos", "--out", "out"]


def sees(frames, question, options):
    return list(COLORS)[frames[:, -1].mean((0, 1)).argmax()]


def says_red(frames, question, options):
    return "red"


def evaluate(models, ann=("open.json", "choice.json"), **settings):
    return apis.evaluate(models, ann=ann, videos="videos", out="out", **settings)


def results():
    return json.loads(Path("out/results.json").read_text())


def scores(found):
    return {(c["model"], c["benchmark"]): round(c["score"]["value"], 1) for c in found["cells"]}


def test_two_models_on_two_benchmarks_give_one_table(folder, capsys):
    found = evaluate([sees, says_red])
    assert found == results() and found["format_version"] == 1
    expected = {"sees": 100, "says_red": 23.8}  # 5 of the 21 questions are about red videos.
    assert scores(found) == {(m, b): s for m, s in expected.items() for b in ("open", "choice")}
    for cell in found["cells"]:
        capsys.readouterr()
        assert main(["score", cell["dump"], "--ann", f"{cell['benchmark']}.json", "--json"]) == 0
        metrics = json.loads(capsys.readouterr().out)
        assert cell["metrics"] == metrics
        assert cell["score"]["low"] == pytest.approx(metrics["accuracy_low"])
    open_ended, choice = found["benchmarks"]
    assert "chance" not in open_ended["baselines"] and "blind" in open_ended["baselines"]
    assert choice["baselines"]["chance"]["value"] == pytest.approx(100 / 3)
    (difference,) = choice["differences"]
    assert (difference["first"], difference["second"]) == ("sees", "says_red")
    assert difference["low"] < difference["value"] == pytest.approx(100 * 16 / 21)
    markdown = (folder / "out/results.md").read_text()
    assert "| says_red | 23.8 (" in markdown and "| Chance | - | 33.3 |" in markdown
    with (folder / "out/results.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "model"]
    assert {(r["model"], r["benchmark"]): round(float(r["value"]), 1) for r in rows} == scores(
        found
    )


def test_it_is_test_with_letters_and_no_evidence(folder, tiny):
    model, flags = tiny("qwen2_vl"), ["--ann", "choice.json", "--videos", "videos"]
    assert main(["eval", model, *flags, "--out", "out"]) == 0
    flags += ["--no-evidence", "--choice", "letter", "--dump", "test.jsonl"]
    assert main(["test", model, *flags]) == 0
    (cell,) = results()["cells"]
    assert Path(cell["dump"]).read_text() == Path("test.jsonl").read_text()
    settings = {name: cell["settings"][name] for name in ("frames", "frames_as", "choice")}
    assert settings == dict(frames=4, frames_as="video", choice="letter")
    assert results()["command"].startswith(f"mmvqa eval {model} --ann choice.json")


def test_adding_a_model_loads_only_that_one_and_a_change_is_noticed(folder, tiny, monkeypatch):
    tested = []
    monkeypatch.setattr(
        "mmvqa.apis.evaluating.test",
        lambda cfg, *a, **k: (
            tested.append(Path(cfg.model.reader.name).name) or apis.test(cfg, *a, **k)
        ),
    )

    def run(*models, **settings):
        tested.clear()
        evaluate(models, "choice.json", **settings)
        return tested

    for name in ("first", "second"):
        shutil.copytree(tiny("blip"), name)
    assert run("first") == ["first"]
    assert run("first", "second") == ["second"]
    assert run("second", "first") == [] and len(results()["cells"]) == 2
    shutil.copy(Path(tiny("blip", 0.5), "model.safetensors"), "first")
    assert run("first", "second") == ["first"]
    shutil.copy("videos/0.mp4", "videos/1.mp4")
    assert run("first") == ["first"]
    Path(results()["cells"][0]["dump"]).write_text("")
    assert run("first") == run("first", frames=2) == ["first"]


def test_a_limit_takes_whole_videos_and_a_larger_one_asks_only_the_rest(folder):
    first = evaluate("CountingReader", "open.json", limit=2)["benchmarks"][0]
    assert len(calls()) == first["questions"] < first["all_questions"] == 21
    assert f"{first['questions']} of 21" in Path("out/results.md").read_text()
    dump = Path(results()["cells"][0]["dump"]).read_text().splitlines()
    assert len({json.loads(line)["video"] for line in dump}) == 2
    evaluate("CountingReader", "open.json")
    assert len(calls()) == 21


def test_failed_and_unparsed_replies_are_shown_and_the_failed_asked_again(folder, capsys):
    def reply(number, text, frames):
        return 400 if "5.0" in text and is_down else completion("no idea" if "4." in text else "A")

    flags = ["eval", "served", "--ann", "choice.json", "--videos", "videos", "--out", "out"]
    with chat_server(reply) as server:
        flags += ["--endpoint", server.url, "--strict"]
        for is_down, status, requests in ((True, 3, 21), (False, 0, 22), (False, 0, 22)):
            assert main(flags) == status and len(server.requests) == requests
            row = f"| served | choice | 5 unparsed{', 1 failed' * is_down} |"
            assert row in Path("out/results.md").read_text()
        next(folder.glob("out/cells/*/*/replies.jsonl")).unlink()
        assert main(flags) == 0 and len(server.requests) == 22 + 21


def test_a_checkpoint_a_repair_file_and_logs_stand_beside_a_model(folder, toy):
    checkpoint = apis.train(toy_config(toy, folder / "run", "erm_gcn-small_msvd", epochs=1))
    apis.repair(checkpoint, ann="open.json", videos="videos", out="fixed.json")
    for name in ("open", "choice"):
        rows = json.loads(Path(f"{name}.json").read_text())
        log = [dict(id=row["id"], prediction="green") for row in rows]
        Path(f"theirs_{name}.json").write_text(json.dumps(log))
    models = {"trained": checkpoint, "fixed": "fixed.json", "sees": sees}
    found = scores(evaluate(models, "open.json", predictions="theirs_open.json"))
    tested = apis.test(toy_config(folder, "t", "erm_gcn-small_msvd"), checkpoint, ann="open.json")
    trained = round(tested["accuracy"], 1)
    assert list(found.values()) == [trained, trained, 100, 33.3]

    assert main(["eval", *BOTH, "--predictions", "theirs_choice.json", "theirs_open.json"]) == 0
    assert scores(results()) == {("theirs", "open"): 33.3, ("theirs", "choice"): 33.3}


def test_a_log_whose_ids_fit_two_benchmarks_needs_ones_name(folder):
    shutil.copy("open.json", "again.json")
    log = [
        dict(id=row["id"], prediction="red") for row in json.loads(Path("open.json").read_text())
    ]
    for name in ("a/preds.json", "b/preds.json", "a/preds-again.json"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(log))
    ann = "open.json", "again.json"
    with pytest.raises(UserError, match="could answer any of these"):
        evaluate([], ann, predictions="a/preds.json")
    assert [*scores(evaluate([], ann, predictions="a/preds-again.json"))] == [("a", "again")]
    found = evaluate([], "open.json", predictions=["a/preds.json", "b/preds.json"])
    assert [cell["model"] for cell in found["cells"]] == ["a", "b"]
    with pytest.raises(UserError, match="none of the questions"):
        evaluate([], "choice.json", predictions="a/preds.json")


def test_a_benchmarks_prompt_and_its_mean_over_tasks(folder):
    (folder / "mvbench").mkdir()
    for task, videos in (("action_count", [0]), ("moving_count", [0, 1, 2])):
        rows = [
            dict(video=f"{n}.mp4", question="Which?", candidates=[*COLORS], answer=[*COLORS][n])
            for n in videos
        ]
        (folder / f"mvbench/{task}.json").write_text(json.dumps(rows))
    with (
        chat_server(lambda *_: completion("(A)")) as server,
        pytest.warns(UserWarning, match="tasks"),
    ):
        found = evaluate("served", "mvbench", endpoint=server.url)
    assert "(A) red\\n(B) green" in json.dumps(server.requests[0])
    (cell,), (benchmark,) = found["cells"], found["benchmarks"]
    assert benchmark["metric"] == "accuracy_tasks" and cell["metrics"]["accuracy"] == 50
    assert cell["score"]["value"] == pytest.approx(cell["metrics"]["accuracy_tasks"])
    assert cell["score"]["value"] == pytest.approx((100 + 100 / 3) / 2)
    assert (
        "mvbench (mean over 2 of 20 tasks)" in Path("out/results.md").read_text() and found["notes"]
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ann open.json", "at least one MODEL"),
        ("CountingReader --ann open.json choice.json --videos videos .. videos", "one for each"),
        ("CountingReader --ann open.json choice.json --videos videos empty", "are not in empty"),
        ("CountingReader --ann open.json ./open.json", "only once"),
        ("CountingReader --ann open.json --limit 0", "at least 1"),
        ("CountingReader none.pth --ann open.json", "none.pth"),
        ("CountingReader erm_gcn_msvd --ann open.json", "must be trained first"),
        ("CountingReader --ann open.json --choice likelihood", "--choice likelihood is for"),
        ("CountingReader --ann open.json --predictions none.json", "none.json"),
        ("CountingReader --ann out/results.json --videos videos", "overwrite an input"),
    ],
)
def test_a_mistake_is_refused_before_any_model_is_asked(flags, message, folder, capsys):
    for name in ("empty", "out"):
        (folder / name).mkdir()
    shutil.copy("open.json", "out/results.json")
    assert main(["eval", *flags.split(), "--out", "out"]) == 2
    assert message in capsys.readouterr().err and not calls()


def test_a_model_that_cannot_read_subtitles_says_so_in_the_table(folder):
    (folder / "videos/0.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nred\n")
    with pytest.warns(UserWarning):
        found = evaluate(["CountingReader", sees], "open.json", subtitles="videos")
    assert [bool(cell["settings"]["subtitles"]) for cell in found["cells"]] == [True, False]
    assert "sees is asked in its usual way. --subtitles" in Path("out/results.md").read_text()


def test_spans_stand_beside_their_baselines_and_are_no_answers(folder):
    marked = dict(answer="red", duration=10, spans=[[7, 10]])
    rows = [
        dict(id=f"q{n}", video=f"{n}.mp4", question=question) | marked
        for n, question in enumerate(["What color is it at the end?", "What color is it?"])
    ]
    (folder / "marked.json").write_text(json.dumps(rows))
    (folder / "finder.json").write_text(json.dumps({"q0": [7, 10], "q1": [4, 10]}))
    flags = ["--predictions", "finder.json", "--column", "duration=duration", "--out", "out"]
    assert main(["eval", "--ann", "marked.json", *flags]) == 0
    markdown = Path("out/results.md").read_text()
    assert "| finder | spans only |" in markdown
    assert "| finder: time words | 65.0 | 65.0 | 50.0 | 50.0 | 50.0 | 2 |" in markdown
    assert "| finder | 50.0 | 50.0 | 100.0 | 0.0 | 10.0 | 1 |" in markdown


def test_a_log_of_some_tasks_is_not_compared_on_all(folder):
    (folder / "MVBench/json").mkdir(parents=True)
    for task in ("action_count", "moving_count"):
        rows = [
            dict(video=f"{n}.mp4", question=f"{task}?", candidates=[*COLORS], answer="red")
            for n in range(3)
        ]
        (folder / f"MVBench/json/{task}.json").write_text(json.dumps(rows))
        log = json.dumps([row | dict(prediction="red") for row in rows])
        for model in ("whole", "part")[: 1 + (task == "moving_count")]:
            (folder / f"{model}_mvbench_{task}.json").write_text(log)
    with pytest.warns(UserWarning):
        found = evaluate([], "MVBench/json", predictions=sorted(folder.glob("*_mvbench_*")))
    assert [*scores(found)] == [("part", "MVBench"), ("whole", "MVBench")]
    assert not found["benchmarks"][0]["differences"]
    markdown = Path("out/results.md").read_text()
    assert "| part | some tasks only |" in markdown and "| action_count | - | 100.0 (" in markdown


@pytest.mark.parametrize("options", [{}, dict(options=["no", "yes"])])
def test_copies_stay_in_one_fold_and_reworded_ones_are_warned_of(options, folder):
    def baselines(endings):
        rows = [
            dict(video=f"{n}-{answer}.mp4", question=f"is it thing{n}{end(n)}", answer=answer)
            | options
            for n in range(40)
            for end, answer in zip(endings, ["yes", "no"], strict=True)
        ]
        (folder / "copies.json").write_text(json.dumps(rows))
        (folder / "log.json").write_text(json.dumps([row | dict(prediction="yes") for row in rows]))
        return evaluate([], "copies.json", predictions=["log.json"])["benchmarks"][0]["baselines"]

    assert baselines([lambda n: "?"] * 2)["blind"]["value"] == 50
    with pytest.warns(UserWarning, match="blind baselines of copies are below chance"):
        found = baselines([lambda n: f" in take{n}", lambda n: f" in shot{n}"])
    assert found["blind"]["high"] < found["chance"]["value"] == 50


def test_a_question_without_its_pair_is_no_pair(folder):
    ids = ["0_pos", "0_neg", "1_pos", "1_neg", "2_pos", "3_pos"]
    rows = [
        dict(idx=id_, video_name=f"{id_}.mp4", question="Which?\nA. x\nB. y", GT="AB"["neg" in id_])
        for id_ in ids
    ]
    Path("pairs.json").write_text(json.dumps(rows))
    Path("mine.json").write_text(json.dumps([dict(idx=id_, response="A") for id_ in ids]))
    with pytest.warns(UserWarning):
        found = evaluate([], "pairs.json", predictions="mine.json")
    assert (
        found["cells"][0]["score"]["value"] == found["cells"][0]["metrics"]["accuracy_pairs"] == 0
    )
    assert found["benchmarks"][0]["baselines"]["chance"]["value"] == 25


def test_only_one_benchmark_needs_subtitles(folder):
    (folder / "videos/0.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nred\n")
    Path("later.json").write_text(json.dumps(json.loads(Path("open.json").read_text())[1:]))
    with pytest.warns(UserWarning):
        found = evaluate("CountingReader", ["open.json", "later.json"], subtitles="videos")
    assert [bool(cell["settings"]["subtitles"]) for cell in found["cells"]] == [True, False]
    assert "later has no subtitles, so it is asked without them." in found["notes"]
    with pytest.raises(UserError, match="none of the videos"):
        evaluate("CountingReader", "later.json", subtitles="videos")


AWKWARD = ["=SUM(A1) | <b>", "[a]_b & 50% #1 $x^2$ {y}\\z ~--\"`'", "*Zoé 通义 🙂\x1b[2J\n"]


def test_awkward_names_stay_text(folder):
    evaluate(dict.fromkeys(AWKWARD, says_red), "open.json")
    markdown, table = (Path(f"out/results.{kind}").read_text() for kind in ("md", "csv"))
    assert "| =SUM(A1) \\| \\<b\\> | 23.8" in markdown and "\x1b" not in markdown
    assert "\n'=SUM(A1)" in table
    latex = Path("out/results.tex").read_text(encoding="ascii")
    assert r"{[}a]\_b \& 50\% \#1 \$x\textasciicircum{}2\$ \{y\}\textbackslash{}z" in latex
    if shutil.which("pdflatex"):
        page = r"\documentclass{article}\begin{document}\input{out/results}\end{document}"
        Path("page.tex").write_text(page)
        subprocess.run(
            ["pdflatex", "-halt-on-error", "page.tex"], check=True, stdin=subprocess.DEVNULL
        )
        assert Path("page.pdf").stat().st_size
