"""The same awkward replies get one score, whichever road they take."""

import json
import shutil

import pytest
import torch

from mmvqa import apis
from mmvqa.cli import main
from mmvqa.models.pretrained.decoding import Decoder
from mmvqa.models.pretrained.hub_reader import HubReader
from tests.chat_server import chat_server, completion
from tests.release.test_formats import FIXTURES
from tests.toy import write_color_video

PETS = ["a cat", "a dog", "a bird"]
# The answer, the options, the reply, and whether it is right.
CASES = [
    ("dog", None, "Dog.", True),
    ("man", None, "A man", True),
    ("a man", None, "man", True),
    ("dog", None, "<think>A cat? No.</think> <answer>dog</answer>", True),
    ("dog", None, "[THINK]It may be a cat.[/THINK]Dog", True),
    ("cat", None, "A cat, I think.</think>Dog", False),
    ("dog", None, "\\boxed{dog}", True),
    ("yes", None, "Yes.", True),
    ("no", None, "No, it is not.", True),
    ("yes", None, "No, it is not.", False),
    ("dog", None, "", False),
    ("a dog", PETS, "B", True),
    ("a dog", PETS, "(B) a dog. It is not a cat.", True),
    ("a dog", PETS, "<think>A or C?</think>The answer is B.", True),
    ("a bird", PETS, "A bird.", True),
    ("a cat", PETS, "A or B", False),
    ("a cat", PETS, "I cannot tell.", False),
]
RIGHT = [is_right for *_, is_right in CASES]
QUESTIONS = [f"is it case {number}?" for number in range(len(CASES))]


def reply_to(prompt):
    return CASES[int(prompt.split("case ")[1].split("?")[0])][2]


@pytest.fixture
def ann(tmp_path):
    rows = []
    for number, (answer, options, *_) in enumerate(CASES):
        write_color_video(tmp_path / f"v{number}.mp4", number)
        asked = dict(id=number, video=f"v{number}.mp4", question=QUESTIONS[number], answer=answer)
        rows.append(asked | ({"options": options} if options else {}))
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "q.jsonl"


@pytest.fixture
def scripted(monkeypatch):
    """Make a local model's likeliest tokens those of its question's reply."""
    prompt_of, log_softmax, waiting = HubReader._prompt, Decoder._log_softmax, []

    def note(reader, question, scored):
        waiting[:] = reader.tokenizer(reply_to(question.prompt)).input_ids + reader.ends
        return prompt_of(reader, question, scored)

    def forced(decoder, states, rows):
        assert len(rows) == 1
        return log_softmax(decoder, states, rows).index_fill(1, torch.tensor(waiting.pop(0)), 0)

    monkeypatch.setattr(HubReader, "_prompt", note)
    monkeypatch.setattr(Decoder, "_log_softmax", forced)


def test_every_road_gives_one_score(ann, tiny, scripted, tmp_path, capsys, monkeypatch):
    def run(*words):
        assert main(list(map(str, words))) == 0
        return capsys.readouterr().out

    def scored(file):
        return json.loads(run("score", file, "--ann", ann, "--json"))["accuracy"]

    def by_table(name, *model):
        run("ask", *model, "--table", ann, "--out", tmp_path / name)
        return scored(tmp_path / name)

    def by_test(name, *model):
        work, dump = tmp_path / name, tmp_path / f"{name}.jsonl"
        batch = "--cfg-options", "test_dataloader.batch_size=1"
        run("test", *model, "--ann", ann, "--work-dir", work, "--dump", dump, *batch)
        assert [json.loads(row)["reply"] for row in dump.open()] == [case[2] for case in CASES]
        accuracy = json.loads((work / "metrics.json").read_text())["accuracy"]
        assert scored(dump) == accuracy
        return accuracy

    log = tmp_path / "log.json"
    log.write_text(json.dumps([dict(id=n, response=case[2]) for n, case in enumerate(CASES)]))
    shutil.copytree(FIXTURES / "3552a46/smolvlm", tmp_path / "smolvlm")
    monkeypatch.chdir(tmp_path)
    shown = "--choice", "letter", "--max-new-tokens", 100
    local = tiny("smolvlm"), "--no-evidence", *shown
    found = {
        "log": scored(log),
        "local, in a table": by_table("local.csv", *local),
        "local, in a test": by_test("local", *local),
        "tuned": by_table("tuned.xlsx", FIXTURES / "3552a46/tuned/smolvlm.pth", *shown),
    }
    with chat_server(lambda _, text, frames: completion(reply_to(text))) as server:
        served = "served", "--endpoint", server.url
        found["server, in a table"] = by_table("server.jsonl", *served)
        found["server, in a test"] = by_test("server", *served)
        models = {"server": "served", "function": lambda frames, text, options: reply_to(text)}
        audited = apis.audit(
            models, predictions={"log": log}, endpoint=server.url, ann=ann, out=tmp_path / "audit"
        )
    found |= {f"{m['name']}, in an audit": m["accuracy"]["value"] for m in audited["models"]}
    expected = pytest.approx(100 * sum(RIGHT) / len(RIGHT), abs=0.01)
    assert found == dict.fromkeys(found, expected) and len(found) == 9


def test_ask_shows_a_sentence_as_the_model_wrote_it(tiny, tmp_path, scripted, capsys):
    video = write_color_video(tmp_path / "a.mp4", 0)
    ask = ["ask", tiny("smolvlm"), str(video), "--no-evidence"]
    assert main([*ask, QUESTIONS[8], "--max-new-tokens", "40", "--strict"]) == 0
    assert "No, it is not." in capsys.readouterr().out
    assert main([*ask, QUESTIONS[8]]) == 0
    printed = capsys.readouterr().out
    assert "No, it is (" in printed and "--max-new-tokens" in printed
    assert main([*ask, QUESTIONS[8], "--strict"]) == 3
    assert main([*ask, QUESTIONS[0], "--strict", "--max-new-tokens", "4"]) == 0  # It just fits.


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xlsx", "parquet"])
def test_any_reply_reads_back_beside_the_tables_own_columns(suffix, tmp_path, capsys):
    replies = [f"<think>{'想' * 200_000}</think>Red", "so " * 60_000, "=red()\x1b", "Red."]
    write_color_video(tmp_path / "a.mp4", 0)
    rows = [f"a.mp4,which case {number}?,red,mine,a typo" for number in range(len(replies))]
    (ann := tmp_path / "q.csv").write_text("\n".join(["video,question,answer,Reply,error", *rows]))
    out = str(tmp_path / f"out.{suffix}")
    with chat_server(lambda _, text, __: completion(replies[int(text[11])])) as server:
        assert main(["ask", "m", "--endpoint", server.url, "--table", str(ann), "--out", out]) == 0
    capsys.readouterr()
    assert main(["score", out, "--ann", str(ann), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["accuracy"], scores.get("failed"), scores["missing"]) == (50, None, 0)
