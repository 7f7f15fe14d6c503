"""A benchmark from a module of one's own."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.io.annotations import Benchmark, Layout, catalog, register_benchmark
from mmvqa.io.annotations.published import PUBLISHED
from mmvqa.io.annotations.reader import read_annotation_file

PAGE = Path(__file__).parents[3] / "docs/guides/extending.md"
LAYOUT = Layout("pond", ["ripple"], answer_as="from1")


@pytest.fixture(autouse=True)
def _forget(monkeypatch):
    monkeypatch.setattr(catalog, "REGISTERED", {})
    yield
    sys.modules.pop("my_benchmark", None)


def test_the_example_in_the_docs(tmp_path, monkeypatch, capsys):
    source = re.search(r"```python\n# my_benchmark.py\n(.*?)```", PAGE.read_text(), re.S)[1]
    (tmp_path / "my_benchmark.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    (folder := tmp_path / "pond").mkdir()
    for task, count in dict(count=3, order=1).items():
        asked = (dict(clip=f"v{n}", query=f"{task}?") for n in range(count))
        rows = [row | dict(choices=["2", "1"], right=1) for row in asked]
        (folder / f"{task}.json").write_text(json.dumps(rows))
    (log := tmp_path / "log.json").write_text(json.dumps({"order/v0_0": "A"}))
    command = ["score", str(log), "--ann", str(folder), "--json"]
    assert main(command) == 2
    assert main([*command, "--imports", "my_benchmark"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["accuracy"], found["accuracy_tasks"]) == (25, 50)
    assert main(["check", str(folder), "--layout", "pondqa", "--imports", "my_benchmark"]) == 0
    assert "pondqa" in capsys.readouterr().out


def test_its_layout_comes_before_the_built_in_ones_and_can_be_named(read, tmp_path):
    benchmark = register_benchmark(Benchmark("pondqa", [LAYOUT], "{question}!"))
    row = dict(video="v", question="How many?", candidates=["2", "1"], answer="1")
    assert read([row])[0].answer == "1"
    assert read([row], layout="pondqa")[0].answer == read([row], layout="pond")[0].answer == "2"
    assert read([row | dict(ripple=1)])[0].answer == "2"
    assert read_annotation_file(tmp_path / "qa.txt").benchmark is benchmark


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(name="mlvu"), "built-in"),
        (dict(layouts=LAYOUT), "a list of one Layout"),
        (dict(layouts=[Layout("pond")]), "needs marks"),
        (dict(layouts=[replace(LAYOUT, columns={"video": "clip"})]), "a list for each field"),
        (dict(layouts=[replace(LAYOUT, columns={"clip": ["clip"]})]), "not 'clip'"),
        (dict(layouts=[replace(LAYOUT, patterns={"id": "("})]), "no regular expression"),
        (dict(prompt="Choose."), "must hold {question}"),
        (dict(tasks=["count"]), "folder of videos"),
        (dict(average="mean"), "questions, tasks, pairs"),
        (dict(average="pairs"), "each row's pair"),
    ],
)
def test_a_faulty_definition_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        register_benchmark(Benchmark(**dict(name="pondqa", layouts=[LAYOUT]) | changes))


def test_a_plain_table_is_a_benchmark_that_prescribes_nothing(read, tmp_path):
    (record,) = read("video,question,task,average\nv,Who?,count,3.5\n")
    benchmark = read_annotation_file(tmp_path / "qa.txt").benchmark
    assert (benchmark.name, benchmark.prompt, benchmark.open_prompt) == ("table", None, None)
    assert (record.task, record.average) == (None, "questions")


def test_the_published_prompts_have_their_fields():
    for benchmark in PUBLISHED.values():
        if benchmark.prompt:
            assert re.findall("{(.*?)[:}]", benchmark.prompt) == ["question", "options"]
        if benchmark.open_prompt:
            assert re.findall("{(.*?)}", benchmark.open_prompt) == ["question"]
