import numpy as np
import pytest
import torch

from mmvqa.datasets import PlantedDataset
from mmvqa.datasets.planted.render import render
from mmvqa.datasets.planted.script import ACTIONS, SCENES, WORDINGS, write_script
from mmvqa.io import read_frames
from mmvqa.models.encoders import ForegroundMotion


@pytest.mark.parametrize(
    ("variant", "split", "scene", "wording"),
    [
        ("scene", "train", 0.9, 0.125),
        ("scene", "ood", 0.125, 0.125),
        ("scene-inside", "test", 0.9, 0.125),
        ("wording", "train", 0.125, 0.9),
        ("wording", "ood", 0.125, 0.125),
        ("none", "train", 0.125, 0.125),
    ],
)
def test_how_often_each_cue_gives_the_answer(variant, split, scene, wording):
    hits = []
    for index in range(1500):
        script = write_script(variant, 0, split, index)
        evidence, *others = script.events
        answer = list(ACTIONS).index(evidence.action)
        cue = WORDINGS[answer].format(evidence.subject) + "?"
        hits.append([script.scene == SCENES[answer], script.question == cue, len(others)])
        for other in others:
            assert other.subject != evidence.subject and other.action != evidence.action
            assert other.end <= evidence.start or evidence.end <= other.start
    assert np.mean(hits, 0) == pytest.approx([scene, wording, 0.5], abs=0.035)


@pytest.mark.parametrize("variant", ["scene", "scene-inside"])
def test_the_pixels_move_as_scripted_and_only_in_the_events(variant):
    for index in range(10):
        script = write_script(variant, 0, "train", index)
        clips = render(script).reshape(16, 3, 64, 64, 3)
        x, width, y, height = ForegroundMotion().extract(clips[:, ::2], torch.device("cpu")).T
        seen = np.stack([x, y, (width + height) / 1.6, (width - height) / 1.6], 1)
        scripted = np.zeros((16, 4))
        for event in script.events:
            scripted[event.start : event.end] = event.steps
        acting = scripted.any(1)
        assert not seen[~acting].any()
        assert np.abs(seen - scripted)[acting].mean() < 0.2  # An action is a step of 1.
        corners = {tuple(clip[0, 0, 0]) for clip in clips}
        assert len(corners) == (1 if variant == "scene-inside" else 2)


def test_the_files_are_seeded_and_show_the_subject_in_the_span(tmp_path):
    def build(folder, seed):
        return PlantedDataset(tmp_path / folder, seed=seed, sizes=dict(val=6), split="val")

    first, again, other = build("a", 0), build("b", 0), build("a", 1)
    assert first.annotation_path().read_text() == again.annotation_path().read_text()
    assert first.annotation_path().read_text() != other.annotation_path().read_text()
    colors = dict(red=(224, 32, 32), green=(32, 224, 32), blue=(32, 32, 224), yellow=(224, 224, 32))
    for index in range(6):
        item = first.get_data_info(index)
        (color,) = (rgb for name, rgb in colors.items() if name in item["record"].question)
        frames = read_frames(item["filename"], range(48)).astype(int)
        shown = np.flatnonzero((np.abs(frames - color).max(-1) < 30).sum((1, 2)) > 20)
        assert item["record"].spans == ((shown[0] / 6, (shown[-1] + 1) / 6),)
