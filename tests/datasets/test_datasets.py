import shutil
from collections import Counter

import numpy as np
import pytest
from mmengine.dataset import DefaultSampler

from mmvqa.datasets import (
    MSRVTTQA,
    MSVDQA,
    TGIFQA,
    CustomDataset,
    FewVideosBatchSampler,
    NExTGQA,
    SimilarLengthBatchSampler,
    SplicedDataset,
)
from mmvqa.datasets.transforms import (
    DecodeFrames,
    KeepTrueSpans,
    PackVQAInputs,
    SampleClips,
    SampleFeatures,
    SampleFrames,
)
from mmvqa.errors import UserError
from mmvqa.io import Record
from tests.videos import frame_number, write_numbered


def records(dataset):
    return [dataset.get_data_info(index)["record"] for index in range(len(dataset))]


def videos(dataset):
    return {record.video for record in records(dataset)}


def test_the_real_benchmarks_load_as_distributed(real_data):
    msvd = MSVDQA(real_data / "msvd_mini", "test")
    assert len(msvd) == 218
    assert all(msvd.get_data_info(i)["filename"].endswith(".avi") for i in range(218))
    assert len(MSRVTTQA(real_data / "msrvtt_mini", "val", video_dir=None)) == 5556
    assert all(r.spans for r in records(NExTGQA(real_data / "nextgqa", split="val")))
    train, val = (TGIFQA(real_data / "tgif", "action", split=split) for split in ("train", "val"))
    assert (
        len(train) + len(val)
        == len((real_data / "tgif/Train_action_question.csv").read_bytes().splitlines()) - 1
    )
    assert len(videos(val)) == pytest.approx(len(videos(train)) / 9, abs=1)
    assert not videos(train) & videos(val)


def write_table(path, numbers):
    rows = (f"v{n},what is in part {part} of {n},x" for n in numbers for part in range(3))
    path.write_text("\n".join(["video,question,answer", *rows]))


def split_videos(root):
    return [videos(CustomDataset(root, split=split)) for split in ("train", "val", "test")]


def test_one_table_is_split_by_video(tmp_path):
    write_table(tmp_path / "My questions.CSV", range(20))
    (tmp_path / "~$My questions.xlsx").touch()
    parts = split_videos(tmp_path)
    assert [len(part) for part in parts] == [16, 2, 2]
    assert len(set.union(*parts)) == 20
    write_table(tmp_path / "My questions.CSV", reversed(range(20)))
    assert split_videos(tmp_path) == parts


def test_named_tables_are_kept_and_the_rest_is_cut_from_train(tmp_path):
    write_table(tmp_path / "train.csv", range(18))
    write_table(tmp_path / "test.csv", [50])
    train, val, test = split_videos(tmp_path)
    assert (len(train), len(val), len(train | val), test) == (16, 2, 18, {"v50"})
    write_table(tmp_path / "Validation.csv", [60])
    assert split_videos(tmp_path) == [train | val, {"v60"}, test]


def test_no_table_or_several_is_refused(tmp_path):
    with pytest.raises(UserError, match="holds no table"):
        CustomDataset(tmp_path)
    write_table(tmp_path / "a.csv", range(9))
    shutil.copy(tmp_path / "a.csv", tmp_path / "b.csv")
    with pytest.raises(UserError, match=r"(?s)a\.csv.*b\.csv"):
        CustomDataset(tmp_path)


def test_frames_are_sampled_uniformly_or_at_random_within_their_segments(tmp_path):
    results = {"filename": write_numbered(tmp_path / "a.mp4", 40)}
    clips = DecodeFrames()(SampleClips(2, clip_len=3, frame_interval=2)(results))
    assert [list(map(frame_number, clip)) for clip in clips["clips"]] == [[8, 10, 12], [28, 30, 32]]
    assert clips["clip_times"].ravel() == pytest.approx([0, 0.8, 0.8, 1.6])
    np.random.seed(0)
    drawn = np.hstack([SampleFrames(4, random=True)(results)["frame_indices"] for _ in range(200)])
    assert [set(row) for row in drawn] == [set(range(at, at + 10)) for at in range(0, 40, 10)]


def test_features_keep_their_times_when_sampled_or_cut_to_a_span():
    times = np.stack([np.arange(6), np.arange(6) + 1], 1) / 2
    record = Record("1", "v", "q", spans=((0.5, 1.2), (2.6, 9)))
    results = {"clips": np.arange(6)[:, None], "clip_times": times, "record": record}
    sampled = SampleFeatures(2)(results)
    assert sampled["clips"].ravel().tolist() == [1, 4]
    assert sampled["clip_times"].tolist() == [[0, 1.5], [1.5, 3]]
    assert KeepTrueSpans()(results)["clips"].ravel().tolist() == [1, 2, 5]


def test_batches_cover_every_question_once_with_less_padding(tmp_path):
    rows = (f"v,{'word ' * (1 + n % 8)},x" for n in range(203))
    (tmp_path / "train.csv").write_text("\n".join(["video,question,answer", *rows]))
    sampler = DefaultSampler(CustomDataset(tmp_path, ann_file="train.csv"), seed=0)
    batches = list(SimilarLengthBatchSampler(sampler, 5))
    assert len(batches) == len(SimilarLengthBatchSampler(sampler, 5)) == 41
    assert sorted(index for batch in batches for index in batch) == list(range(203))
    spreads = [np.ptp([index % 8 for index in batch]) for batch in batches]
    assert np.mean(spreads) < 1
    firsts = [batch[0] % 8 for batch in batches[:16]]
    assert firsts != sorted(firsts)


def test_a_videos_questions_are_batched_in_runs(toy):
    dataset = MSVDQA(toy)
    batches = list(FewVideosBatchSampler(DefaultSampler(dataset, seed=0), 4, together=2))
    order = [index for batch in batches for index in batch]
    assert list(map(len, batches)) == [4, 4, 4, 4, 2]
    assert sorted(order) == list(range(18)) != order
    assert [index // 2 for index in order[::2]] == [index // 2 for index in order[1::2]]


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_splice_hides_the_questions_video_among_three_other_videos(tmp_path, shuffle):
    def load(results):
        number = int(results["record"].video[1:])
        return results | {"clips": np.array([[number, k] for k in range(2 + number % 2)])}

    write_table(tmp_path / "train.csv", range(40))
    inner = dict(type="CustomDataset", data_root=tmp_path, ann_file="train.csv")
    spliced = SplicedDataset(inner | dict(pipeline=[load, PackVQAInputs()]), 3, 0, shuffle)
    places = Counter()
    for index in range(len(spliced)):
        clips, sample = spliced[index]["inputs"].tolist(), spliced[index]["data_samples"]
        asked_video = int(sample.record.video[1:])
        runs = list(dict.fromkeys(video for video, _ in clips))
        assert clips == [[video, k] for video in runs for k in range(2 + video % 2)]
        assert len(runs) == 4
        ((start, end),) = sample.record.spans
        inside = [start <= at and until <= end for at, until in sample.clip_times]
        assert inside == [video == asked_video for video, _ in clips]
        asked_about = int(sample.record.question.split()[-1])
        assert asked_about not in runs if shuffle else asked_about == asked_video
        places[runs.index(asked_video)] += 1
    assert min(places[place] for place in range(4)) > 15
