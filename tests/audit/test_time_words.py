import json
import shlex

import numpy as np
import pytest

from mmvqa.apis import audit
from mmvqa.audit.measures.result import Corpus, measure_all
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.probing.changes import OF_THE_EVIDENCE
from mmvqa.audit.report.findings import find
from mmvqa.cli import main
from mmvqa.io import Prediction, Record
from mmvqa.io.annotations import read_annotations
from mmvqa.io.video.reading import scan_video

ENDINGS = [" at the beginning", " in the middle of the video", " at the end", ""]
STARTS = [0.1, 0.45, 0.8]


def rows(leaks, length=100, count=400, **more):
    """Each true span takes a tenth of its video. If the words leak, it lies in the part named."""
    rng = np.random.default_rng(0)
    for n in range(count):
        start = length * (STARTS[n % 4] if leaks and n % 4 < 3 else 0.9 * rng.random())
        question, answer = f"what happens{ENDINGS[n % 4]}?", f"a{rng.integers(5)}"
        yield dict(video=f"v{n}", question=question, answer=answer, **more) | dict(
            spans=[[start, start + length / 10]]
        )


def audited(folder, rows, **settings):
    (ann := folder / "q.json").write_text(json.dumps(list(rows)))
    found = audit({}, ann=ann, out=folder / "out", scenes="colors", **settings)
    return found, next(f for f in found["findings"] if f["topic"] == "time_words")


def test_spans_that_the_words_name_are_flagged_with_examples_and_a_remedy(tmp_path):
    found, finding = audited(tmp_path, rows(True, window=[0, 100]))
    assert (finding["level"], finding["model"]) == ("shortcut", None)
    assert found["summary"] == "Time words give away where the evidence is."
    scores = {name: figure["value"] for name, figure in found["time_words"]["scores"].items()}
    assert scores["miop/whole_video"] == pytest.approx(10)
    assert scores["miou/time_words"] == pytest.approx(100 * (1 / 3 + 1 / 4 + 1 / 3 + 1 / 10) / 4)
    page = (tmp_path / "out/report.html").read_text()
    examples = found["time_words"]["examples"]
    assert len(examples) == 4 and all(e["record"]["question"] in page for e in examples)
    arguments = shlex.split(finding["command"])[1:]
    assert [r.question for r in read_annotations(arguments[2])] == ["what happens?"] * 100
    assert main(arguments) == 0


def test_time_words_that_say_nothing_of_the_spans_pass(tmp_path):
    found, finding = audited(tmp_path, rows(False, window=[0, 100]))
    assert finding["level"] == "ok" and found["summary"].startswith("No shortcut")


def test_a_length_that_the_annotations_lack_comes_from_the_video(tmp_path, clips):
    asked = list(rows(True, scan_video(clips / "000.mp4")[-1], 64))
    assert "--videos" in audited(tmp_path, asked)[1]["detail"]
    asked = [row | dict(video=v.name) for row, v in zip(asked, clips.iterdir(), strict=True)]
    found, _ = audited(tmp_path, asked, videos=clips)
    assert found["time_words"]["scores"]["miop/whole_video"]["value"] == pytest.approx(10)


@pytest.mark.parametrize(("span", "level"), [((70, 100), "warning"), ((80, 90), "ok")])
def test_a_model_must_beat_the_time_words_to_earn_a_tick(span, level):
    asked = dict(question="who wins at the end?", answer="a", spans=((80, 90),))
    records = [Record(str(n), f"v{n}", **asked) for n in range(60)]
    times = [(start, start + 10) for start in range(0, 100, 10)]
    scores = [float(span[0] <= start < span[1]) for start, _ in times]
    said = [Prediction(r.id, "a", span=span, clip_scores=scores, clip_times=times) for r in records]
    answers = {"m": Answers(records, said, dict.fromkeys(OF_THE_EVIDENCE, said))}
    figures = measure_all(corpus := Corpus(records, {}), None, corpus, answers)
    assert figures.models[0].grounding.scores["miou/time_words"].value == pytest.approx(100 / 3)
    assert [f.level for f in find(figures) if f.topic == "grounding"] == [level]


def test_next_gqa_gives_its_spans_away(real_data, tmp_path):
    ann, spans = (str(real_data / "nextgqa" / name) for name in ("val.csv", "gsub_val.json"))
    assert main(["audit", "--ann", ann, "--spans", spans, "--out", str(tmp_path)]) == 0
    found = json.loads((tmp_path / "audit.json").read_text())
    assert "Time words give away" in found["summary"]
    scores = found["time_words"]["scores"]
    assert scores["miou/time_words"]["low"] > scores["miou/whole_video"]["high"] + 3
