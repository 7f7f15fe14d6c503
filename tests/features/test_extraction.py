import errno
import itertools
import math
import os
import shutil
import signal
import threading

import numpy as np
import pytest

from mmvqa.apis import prepare_config
from mmvqa.errors import UserError
from mmvqa.features.streams import StreamExtractor
from mmvqa.io import read_frames
from mmvqa.io.cache import videos
from mmvqa.io.video.sampling import sample_clips
from mmvqa.models.encoders import FeatureExtractor
from mmvqa.models.encoders.toolbox_extractors import _ToolboxExtractor
from mmvqa.registry import DATASETS, MODELS
from tests import jobs
from tests.toy import toy_config
from tests.videos import write_numbered

MOTION = {"features.motion": dict(type="mmvqa.ForegroundMotion")}


def test_extracting_one_video_touches_no_cache_and_gives_what_training_reads(
    toy, tmp_path, cache_dir
):
    cfg = toy_config(toy, tmp_path, options=MOTION)
    extractor = StreamExtractor(cfg.features.to_dict())
    features, times = extractor.extract(toy / "YouTubeClips" / "-clip_13.avi")
    assert not cache_dir.exists()

    cfg = prepare_config(cfg)
    item = DATASETS.build(cfg.test_dataloader.dataset)[0]
    np.testing.assert_array_equal(item["inputs"], features)
    np.testing.assert_array_equal(item["data_samples"].clip_times, times)
    assert cfg.features.weights_hashes == [stream.weights_hash for stream in extractor.streams]


def entries(cache):
    """An entry that is written again is a new file. Its time changes when it is read, too."""
    return {file.name: file.stat().st_ino for file in cache.glob("*/features/*/[!.]*")}


def prepare_until_killed(cfg, writes):
    sync, calls = os.fsync, itertools.count()
    videos._SETTLED_SECONDS = math.inf  # So that only features are written.
    videos.write_json = lambda path, value: None
    os.fsync = lambda file: jobs.die() if next(calls) == writes else sync(file)
    prepare_config(cfg)


def test_kill_9_in_a_write_loses_no_finished_video(toy, tmp_path, cache_dir):
    cfg = toy_config(toy, tmp_path)
    assert jobs.finish(jobs.start(prepare_until_killed, cfg, 5)) == [-signal.SIGKILL]
    finished, (litter,) = entries(cache_dir), cache_dir.rglob("*.partial")
    being_written = shutil.copy(litter, litter.with_name(".other.01234567.partial"))
    os.utime(litter, (0, 0))
    prepare_config(cfg)
    assert (len(finished), len(entries(cache_dir))) == (5, 12)
    assert finished.items() <= entries(cache_dir).items()
    assert list(cache_dir.rglob("*.partial")) == [being_written]


def prepare_beside_another(cfg, folder):
    extract, calls = FeatureExtractor.extract, itertools.count()

    def note(*arguments):
        (folder / f"{os.getpid()}.{next(calls)}").touch()
        jobs.wait_until(lambda: len(list(folder.glob("*.0"))) == 2)
        return extract(*arguments)

    FeatureExtractor.extract = note
    assert len(list(DATASETS.build(prepare_config(cfg).train_dataloader.dataset))) == 18


def test_two_jobs_fill_one_cache_and_extract_no_video_twice(toy, tmp_path, cache_dir):
    (notes := tmp_path / "notes").mkdir()
    both = [jobs.start(prepare_beside_another, toy_config(toy, tmp_path), notes) for _ in "ab"]
    assert jobs.finish(*both) == [0, 0]
    assert len(list(notes.iterdir())) == len(entries(cache_dir)) == 12


def test_a_full_disk_stops_the_extraction_and_blames_no_video(toy, tmp_path, monkeypatch):
    def fail(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    threads = set(threading.enumerate())
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"^Cannot write.*No space"):
        patch.setattr(os, "fsync", fail)
        prepare_config(toy_config(toy, tmp_path, options={"skip_bad_videos": True}))
    assert set(threading.enumerate()) <= threads
    assert prepare_config(toy_config(toy, tmp_path)).model.video_channels == [64]


def test_the_next_video_is_decoded_while_the_network_runs(toy, tmp_path, monkeypatch):
    decoded, encoded = [], itertools.count(1)
    decode, encode = StreamExtractor.decode, StreamExtractor.encode

    def encode_once_ahead(*arguments):
        ahead = min(next(encoded) + 1, 12)
        jobs.wait_until(lambda: len(decoded) >= ahead)
        return encode(*arguments)

    monkeypatch.setattr(StreamExtractor, "decode", lambda *a: decoded.append(1) or decode(*a))
    monkeypatch.setattr(StreamExtractor, "encode", encode_once_ahead)
    prepare_config(toy_config(toy, tmp_path))
    assert len(decoded) == 12


@pytest.mark.parametrize("rotation", [0, 90])
def test_frames_shrunk_as_they_are_decoded_give_the_same_input(tmp_path, monkeypatch, rotation):
    class Small(_ToolboxExtractor):
        clip_len, resize, crop, mean, std = 3, 20, 16, [0] * 3, [1] * 3
        architecture, __init__ = None, FeatureExtractor.__init__

        def forward(self, inputs):
            return inputs.flatten(1)

    monkeypatch.setitem(MODELS.module_dict, "Small", Small)
    extractor = StreamExtractor(dict(num_clips=4, motion=dict(type="Small")))
    path = write_numbered(tmp_path / "clip.mp4", 9, (130, 48), rotation=rotation)
    assert extractor.decode(path, extractor.streams).clips[0].shape == (4, 3, 20, 54, 3)
    whole = read_frames(path, sample_clips(9, 4, 3).frames.ravel()).reshape(4, 3, 48, 130, 3)
    np.testing.assert_array_equal(extractor.extract(path)[0], Small().preprocess(whole).flatten(1))
