import random
import shutil

import numpy as np
import pytest

from benchmarks import spoken
from mmvqa.errors import UserError
from mmvqa.io.video.audio import read_sound
from mmvqa.io.video.reading import scan_video
from tests.videos import write_numbered


def test_even_and_odd_seeds_share_no_fact_and_only_the_speech_has_the_answer():
    questions = set()
    for seed in (0, 1):
        for sentence, record in spoken._script("a.mp4", seed, random.Random(seed)):
            if record:
                questions.add(record.question)
                assert record.answer in sentence and record.answer not in record.question
                assert record.options[record.answer_index] == record.answer
                assert len(set(record.options)) == 4
    assert len(questions) == 40


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is absent")
def test_a_span_is_when_its_fact_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(spoken, "_SECONDS", 20)
    monkeypatch.setattr(spoken, "_FACTS", "\n".join(spoken._FACTS.splitlines()[:4]))
    monkeypatch.setattr(spoken, "_FILLERS", "Good morning.")
    records = spoken.spoken_video([write_numbered(tmp_path / "a.mp4")], tmp_path / "b.mp4", 0)
    assert len(records) == 2 and scan_video(tmp_path / "b.mp4")[-1] == records[0].duration == 20
    loud = np.flatnonzero(np.abs(np.concatenate([*read_sound(tmp_path / "b.mp4")])) > 0.01) / 16_000
    for ((start, end),) in (record.spans for record in records):
        near = loud[(loud > start - 0.5) & (loud < end + 0.5)]
        assert near[[0, -1]] == pytest.approx([start, end], abs=0.15)


def test_without_the_synthesiser_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="espeak-ng"):
        spoken.spoken_video([tmp_path / "a.mp4"], tmp_path / "b.mp4", 0)
