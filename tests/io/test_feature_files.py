import pickle

import h5py
import numpy as np
import pytest

from mmvqa.errors import UserError
from mmvqa.io.feature_files import FeatureFiles


def noise(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def save(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def assert_streams(found, *expected):
    assert len(found) == len(expected)
    for stream, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(stream, wanted, rtol=1e-6)


def test_nextqa_layout_has_a_file_per_split_and_two_streams_in_one_array(tmp_path):
    train, val = noise(2, 16, 4096), noise(1, 16, 4096)
    files = FeatureFiles(
        [
            save(tmp_path / "train.h5", ids=[3238737531, 7], feat=train),
            save(tmp_path / "val.h5", ids=[5], feat=val),
        ]
    )
    assert_streams(files.read("3238737531"), train[0, :, :2048], train[0, :, 2048:])
    assert_streams(files.read("5"), val[0, :, :2048], val[0, :, 2048:])


def test_igv_layout_keeps_appearance_first_whatever_the_order_of_files(tmp_path):
    looks, moves = noise(2, 16, 8), noise(2, 16, 6)
    paths = [
        save(tmp_path / "a.h5", ids=[1], res152_features=looks[:1]),
        save(tmp_path / "b.h5", ids=[1], **{"3dres152_features": moves[:1]}),
        save(tmp_path / "c.h5", ids=[2], **{"3dres152_features": moves[1:]}),
        save(tmp_path / "d.h5", ids=[2], res152_features=looks[1:]),
    ]
    files = FeatureFiles([*paths, paths[0]])
    assert_streams(files.read("1"), looks[0], moves[0])
    assert_streams(files.read("2"), looks[1], moves[1])


def test_hcrn_layout_is_matched_by_id_and_its_zero_rows_are_refused(tmp_path):
    looks, moves = noise(3, 8, 16, 4), noise(3, 8, 4)
    looks[2] = 0
    files = FeatureFiles(
        [
            save(tmp_path / "a.h5", ids=[1, 2, 3], resnet_features=looks),
            save(tmp_path / "b.h5", ids=[3, 1, 2], resnext_features=moves),
        ]
    )
    assert_streams(files.read("1"), looks[0].mean(1), moves[1])
    with pytest.raises(UserError, match="all zeros"):
        files.read("3")


def test_nextgqa_layout_has_bytes_for_ids_and_survives_pickling(tmp_path):
    clip = noise(2, 32, 5)
    files = FeatureFiles([save(tmp_path / "a.h5", vid=np.array([b"12", b"345"]), CLIP_I=clip)])
    assert_streams(files.read("345"), clip[1])
    assert_streams(pickle.loads(pickle.dumps(files)).read("12"), clip[0])


def test_npy_files_are_found_by_id_or_by_the_videos_name(tmp_path):
    np.save(tmp_path / "video7.npy", noise(3, 4))
    np.save(tmp_path / "my clip.npy", noise(5, 4))
    files = FeatureFiles([tmp_path])
    assert_streams(files.read("7"), noise(3, 4))
    assert_streams(files.read("my clip.mp4"), noise(5, 4))
    with pytest.raises(UserError, match="none of the feature files"):
        files.read("8")


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.full((2, 2), np.nan), "not finite"), (np.ones(4), "not numbers"), ([{}], "unreadable")],
)
def test_a_bad_array_is_refused(tmp_path, array, message):
    np.save(tmp_path / "1.npy", array)
    with pytest.raises(UserError, match=message):
        FeatureFiles([tmp_path]).read("1")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (dict(feat=noise(1, 2, 3)), "needs the video ids"),
        (dict(ids=[1, 2], feat=noise(1, 2, 3)), "2 ids but 1"),
        (dict(ids=[4, 4], feat=noise(2, 2, 3)), "more than one row for the id '4'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, arrays, message):
    with pytest.raises(UserError, match=message):
        FeatureFiles([save(tmp_path / "a.h5", **arrays)])


def test_a_file_that_is_absent_or_not_hdf5_is_refused(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        FeatureFiles([tmp_path / "a.h5"])
    (tmp_path / "a.h5").write_text("<html>404</html>")
    with pytest.raises(UserError, match="not a readable HDF5 file"):
        FeatureFiles([tmp_path / "a.h5"])
