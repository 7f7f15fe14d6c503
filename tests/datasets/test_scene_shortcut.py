"""Footage that gives the answer away, on videos whose features say what they are."""

from collections import Counter

import numpy as np
import pytest

from mmvqa import apis
from mmvqa.config.splits import choose_split, datasets_of, innermost
from mmvqa.datasets import CustomDataset, SceneShortcutDataset
from mmvqa.datasets.base import records_of
from mmvqa.datasets.transforms import PackVQAInputs
from mmvqa.errors import UserError

ANSWERS = "aabbccddx"  # The last is the rarest.


def load(results):
    """A clip is its video's number, scaled down, and a one-hot of its scene."""
    number = int(results["record"].video)
    return results | {"clips": np.float32([[number / 1e4, *np.eye(4)[number % 4]]] * 2)}


@pytest.fixture
def shortcut(tmp_path):
    for name, videos in dict(train=range(40), test=range(100, 160), few=range(200, 204)).items():
        rows = [
            f"{video},question {n},{answer}" for video in videos for n, answer in enumerate(ANSWERS)
        ]
        (tmp_path / f"{name}.csv").write_text("\n".join(["video,question,answer", *rows]))

    def build(split, **settings):
        inner = dict(type="CustomDataset", data_root=tmp_path, split=split, fractions=dict(train=1))
        inner["pipeline"] = [load, PackVQAInputs()]
        return SceneShortcutDataset(inner, **dict(num_answers=4, num_scenes=4) | settings)

    return build


def companions(dataset):
    """Return each question's answer, and the videos that its own is hidden among."""
    found = []
    for index in range(len(dataset)):
        item = dataset[index]
        record, videos = item["data_samples"].record, (item["inputs"][::2, 0] * 1e4).round().int()
        ((start, end),) = record.spans
        assert record.id == dataset.get_data_info(index)["record"].id
        assert (videos[int(start) // 2], end - start) == (int(record.video), 2)
        assert len(set(videos.tolist())) == len(videos) == 3
        found.append((record.answer, [v for v in videos.tolist() if v != int(record.video)]))
    return found


def test_the_scene_gives_the_answer_as_in_training_and_not_out_of_distribution(shortcut):
    scene_of = {
        video: others[0] % 4 for video, others in companions(shortcut("train", agreement=1))
    }
    assert sorted(scene_of.items())[-1][0] == "d" and len(set(scene_of.values())) == 4
    for ood, share in ((False, 0.9), (True, 0.25)):
        found = companions(shortcut("test", ood=ood))
        assert len(found) == 60 * 8
        assert all(min(pair) >= 100 and pair[0] % 4 == pair[1] % 4 for _, pair in found)
        agree = [pair[0] % 4 == scene_of[answer] for answer, pair in found]
        assert np.mean(agree) == pytest.approx(share, abs=0.07)


def test_balanced_answers_are_equally_common_in_each_type(shortcut, tmp_path):
    kinds = {"who is it that": "aaaaaabbbc", "who is it with": "ccddda", "how many are in": "bb"}
    for name, videos in dict(train=range(40), test=range(100, 120)).items():
        rows = [
            f"{v},{kind} {n},{a}"
            for v in videos
            for kind in kinds
            for n, a in enumerate(kinds[kind])
        ]
        (tmp_path / f"{name}.csv").write_text("\n".join(["video,question,answer", *rows]))
    dataset = shortcut("test", balanced=True)
    found = Counter((r.question.split()[3], r.answer) for r in records_of(dataset))
    assert found == {("that", "a"): 60, ("that", "b"): 60, ("with", "c"): 40, ("with", "d"): 40}
    assert records_of(shortcut("test", balanced=True, ood=True)) == records_of(dataset)


def test_a_sample_is_fixed_by_its_seed_and_a_small_split_borrows_videos(shortcut):
    first, again, other = (shortcut("train", max_questions=50, seed=seed) for seed in (0, 0, 1))
    assert len(first) == 50 and companions(first) == companions(again) != companions(other)
    assert len(companions(shortcut("few"))) == 4 * 8
    assert len(shortcut("test", num_others=0)[0]["inputs"]) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(num_scenes=5), "num_scenes <= num_answers"),
        (dict(agreement=2), "from 0 to 1"),
        (dict(num_scenes=41, num_answers=41), "do not make 41 scenes"),
        (dict(num_others=4), "more videos"),
        (dict(max_questions=0), "max_questions"),
    ],
)
def test_impossible_settings_are_refused(shortcut, settings, message):
    with pytest.raises(UserError, match=message):
        shortcut("few", **settings)


def test_the_shifted_splits_are_the_test_and_the_carved_validation_videos():
    datasets = datasets_of(apis.load_config("erm_gcn-small_msrvtt-shortcut"))
    for name, source in (("ood", "test"), ("val-ood", "val")):
        chosen = choose_split(datasets, name)
        assert chosen["ood"] and innermost(chosen) == innermost(datasets[source])
        assert not choose_split(datasets, source).get("ood")


def test_ranges_that_meet_divide_the_videos(shortcut, tmp_path):
    def videos(*bounds):
        dataset = CustomDataset(tmp_path, ann_file="train.csv", video_range=bounds)
        return {record.video for record in records_of(dataset)}

    first, second = videos(0, 0.85), videos(0.85, 1)
    assert (len(first), len(second), len(first | second)) == (34, 6, 40)
    with pytest.raises(UserError, match="rising shares"):
        videos(0.9, 0.1)
