"""The audit's findings on the planted scripts, with models whose biases are known."""

import math
from functools import cache

import numpy as np
import pytest
import torch

from mmvqa.audit.measures.result import Corpus, measure_all
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.report.findings import find, summarize
from mmvqa.audit.shortcuts.cues import find_cues, suggest, words
from mmvqa.audit.shortcuts.scenes import Scenes, scene_features
from mmvqa.datasets.planted.render import FRAMES_PER_CLIP, render
from mmvqa.datasets.planted.script import ACTIONS, SCENES, WORDINGS, write_script
from mmvqa.io import Prediction, Record
from mmvqa.models.encoders import ColorHistogram

ANSWERS = list(ACTIONS)


@cache
def planted(variant, split, size):
    scripts = [write_script(variant, 7, split, index) for index in range(size)]
    records, features = [], {}
    for index, script in enumerate(scripts):
        name = f"{split}{index}"
        records.append(Record(name, name, script.question, script.events[0].action))
        clips = render(script)[1::FRAMES_PER_CLIP, None, ::2, ::2]
        features[name] = scene_features(ColorHistogram().extract(clips, torch.device("cpu")))
    return scripts, Corpus(records, features)


def lure(script, kind):
    if kind == "scene":
        return ANSWERS[SCENES.index(script.scene)]
    asked = [text.format(script.events[0].subject) + "?" for text in WORDINGS]
    return ANSWERS[asked.index(script.question)]


def audit(variant, split):
    """`lazy` takes the cue half of the time. `sloppy` errs more often, but at random."""
    (_, training), (scripts, corpus) = planted(variant, "train", 240), planted(variant, split, 300)
    rng, kind = np.random.default_rng(0), "wording" if variant == "wording" else "scene"
    errors = {"lazy": lambda script: lure(script, kind), "sloppy": lambda _: rng.choice(ANSWERS)}
    answers = {}
    for name, error in errors.items():
        said = [
            Prediction(record.id, error(script) if row % 2 else record.answer)
            for row, (script, record) in enumerate(zip(scripts, corpus.records, strict=True))
        ]
        answers[name] = Answers(corpus.records, said, {"shuffled_clips": said})
    figures = measure_all(corpus, training.records, training, answers)
    return figures, find(figures)


def flags(findings):
    return {(finding.model, finding.topic) for finding in findings if finding.level == "shortcut"}


@pytest.mark.parametrize(
    ("variant", "split"),
    [("scene", "test"), ("scene", "ood"), ("scene-inside", "test"), ("wording", "test")],
)
def test_a_planted_shortcut_is_named_and_only_its_follower_is_flagged(variant, split):
    kind = variant.removesuffix("-inside")
    figures, findings = audit(variant, split)
    assert flags(findings) == {(None, kind), ("lazy", kind)}
    assert f"The {kind} gives answers away, and lazy falls for it" in summarize(findings)
    shortcut = figures.shortcuts[kind]
    assert not any(cue.fair for cue in shortcut.cues)
    assert sorted(c.links[0].answer for c in shortcut.cues if c.shortcut) == sorted(ANSWERS)
    assert shortcut.holds.low < (12.5 if split == "ood" else 90) < shortcut.holds.high
    followed = figures.models[0].reliance[kind].followed
    assert followed.low < 50 < followed.high


def test_resisting_takes_enough_misleading_questions():
    (_, training), (_, many) = planted("scene", "train", 240), planted("scene", "ood", 300)
    for size, ending in ((300, "; perfect resists it."), (15, ".")):
        records = many.records[:size]
        said = [Prediction(record.id, record.answer) for record in records]
        answers = {"perfect": Answers(records, said, {"shuffled_clips": said})}
        figures = measure_all(Corpus(records, many.features), training.records, training, answers)
        assert summarize(find(figures)) == "The scene gives answers away" + ending


def test_nothing_is_flagged_without_a_shortcut():
    figures, findings = audit("none", "test")
    assert flags(findings) == set()
    assert [model.reliance for model in figures.models] == [{}, {}]
    assert summarize(findings).startswith("No shortcut was found")


def test_scenes_are_the_backgrounds_and_not_the_events():
    scripts, corpus = planted("none", "train", 240)
    truth = {record.video: s.scene for record, s in zip(corpus.records, scripts, strict=True)}
    scenes = Scenes(corpus.features)
    found = [{truth[video] for video in videos} for videos in scenes.members.values()]
    assert sorted(map(tuple, found)) == sorted((scene,) for scene in SCENES)
    assert all(scenes.name(corpus.features[v[0]]) == name for name, v in scenes.members.items())


def cues_of(rows):
    records = [Record(str(i), *row) for i, row in enumerate(rows)]
    return find_cues(records, [words(record.question) for record in records])


def test_lmi_by_hand():
    rows = [(f"v{i}", "On the TRACK?", "race" if i < 30 else "jump") for i in range(40)]
    rows += [(f"w{i}", "on the field?", "race" if i < 10 else "kick") for i in range(160)]
    cue = next(cue for cue in cues_of(rows) if cue.names == ["track"])
    assert cue.shortcut and (cue.questions, cue.videos) == (40, 40)
    assert [(link.answer, link.share, link.usual) for link in cue.links] == [
        ("race", 75, 20),
        ("jump", 25, 5),
    ]
    assert cue.links[0].lmi == pytest.approx(30 / 200 * math.log2(0.75 / 0.2))


@pytest.mark.parametrize(("videos", "flagged"), [(6, False), (60, True)])
def test_many_questions_about_few_videos_prove_nothing(videos, flagged):
    rows = [(f"v{i % videos}", "is it odd", "yes") for i in range(60)]
    rows += [(f"w{i}", "is it", ("yes", "no")[i % 2]) for i in range(400)]
    assert any(cue.shortcut and "odd" in cue.names for cue in cues_of(rows)) == flagged


def test_a_sure_but_small_effect_is_no_shortcut():
    rows = [(f"v{i}", "a", "yes" if i % 100 < 55 else "no") for i in range(3000)]
    rows += [(f"w{i}", "b", "yes" if i % 100 < 45 else "no") for i in range(3000)]
    cue = cues_of(rows)[0]
    assert cue.links[0].p_value < 1e-4 and not cue.shortcut


def test_many_random_words_raise_no_alarm_though_videos_repeat_themselves():
    rng = np.random.default_rng(0)
    for _ in range(10):
        videos = [(rng.integers(60, size=4), rng.integers(10)) for _ in range(300)]
        rows = [
            (f"v{video}", " ".join(f"w{w}" for w in rng.choice(vocabulary, 2)), f"a{answer}")
            for video, (vocabulary, answer) in enumerate(videos)
            for _ in range(rng.integers(1, 12))
        ]
        assert not any(cue.shortcut for cue in cues_of(rows))


def test_a_shortcut_points_only_to_an_option_on_offer():
    found = cues_of([(f"v{i}", *(("red", "apple"), ("blue", "sky"))[i % 2]) for i in range(60)])
    asked = [Record("1", "x", "red", options=o) for o in (("Apple", "sky"), ("sky", "pear"))]
    assert suggest(found, asked, [["red"]] * 2) == ["apple", None]
