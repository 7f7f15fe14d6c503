import pytest

from mmvqa.errors import UserError
from mmvqa.io.annotations import read_annotations
from mmvqa.io.video_finder import VideoFinder, find_mapping


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("video", "expected"),
    [
        ("a/b/cat.MP4", "a/b/cat.MP4"),
        ("cat.mp4", "a/b/cat.MP4"),
        ("cat", "a/b/cat.MP4"),
        ("b/cat", "a/b/cat.MP4"),
        ("C:\\data\\a\\b\\cat.mp4", "a/b/cat.MP4"),
        ("cat.avi", "a/b/cat.MP4"),
        ("other/cat.mp4", None),
        ("dog", "frames/dog"),
        ("dog.mp4", "frames/dog"),
        ("frames", None),
        ("take.1", "take.1.gif"),
        ("take", None),
        ("caf\u00e9", "cafe\u0301.webm"),
        ("7013", "video7013.mp4"),
        ("25", "vid25.avi"),
        ("notes", None),
        ("../outside.mp4", None),
    ],
)
def test_names(tmp_path, video, expected):
    touch(tmp_path, "outside.mp4")
    root = touch(
        tmp_path / "root",
        *["a/b/cat.MP4", ".trash/cat.mp4", "frames/dog/1.jpg", "take.1.gif", "notes.txt"],
        *["cafe\u0301.webm", "video7013.mp4", "vid25.avi"],
    )
    assert VideoFinder(root).find(video) == (expected and root / expected)


def test_a_name_for_two_videos_is_refused_but_a_fuller_one_works(tmp_path):
    finder = VideoFinder(touch(tmp_path, "a/x.mp4", "b/x.mp4", "y.mp4", "y.avi", "y/1.png"))
    with pytest.raises(UserError, match=r"a/x\.mp4\n.*b/x\.mp4"):
        finder.find("x")
    with pytest.raises(UserError, match=r"y\.avi"):
        finder.find("y")
    found = [finder.find(name) for name in ("b/x", "y.avi", "y/")]
    assert found == [tmp_path / "b/x.mp4", tmp_path / "y.avi", tmp_path / "y"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    root = touch(tmp_path, "disk/far.mp4", "root/sub/near.mp4", "beside.mp4") / "root"
    (root / "linked").symlink_to(tmp_path / "disk")
    (root / "alias").symlink_to(root / "sub")
    (root / "sub/loop").symlink_to(root)
    (root / "up").symlink_to(tmp_path)
    (root / "self").symlink_to(root / "self")
    (root / "broken.mp4").symlink_to(root / "gone")
    finder = VideoFinder(root)
    assert finder.find("far") == root / "linked/far.mp4"
    assert finder.find("near").samefile(root / "sub/near.mp4")
    assert finder.find("alias/near.mp4") == root / "alias/near.mp4"
    assert finder.find("beside") is finder.find("broken") is None


def test_msvd_mapping(tmp_path):
    touch(tmp_path, "clips/-abc_5_15.avi", "clips/vid2.avi")
    (tmp_path / "youtube_mapping.txt").write_bytes(b"-abc_5_15 vid1\r\nxyz_1_2 vid2\r\nq_1_2 vid3")
    finder = VideoFinder(tmp_path / "clips", find_mapping(tmp_path / "clips", tmp_path))
    names = [finder.find(video).name for video in ("1", "vid1", "2", "xyz_1_2")]
    assert names == ["-abc_5_15.avi", "-abc_5_15.avi", "vid2.avi", "vid2.avi"]
    assert finder.find("3") is None


def test_nextqa_mapping_chooses_the_folder_or_finds_a_flat_copy(tmp_path):
    touch(tmp_path, "0101/11.mp4", "0102/11.mp4", "22.mp4")
    (tmp_path / "map_vid_vidorID.json").write_text('{"11": "0102/11", "22": "0016/22"}')
    finder = VideoFinder(tmp_path, find_mapping(tmp_path))
    assert [finder.find("11"), finder.find("22")] == [tmp_path / "0102/11.mp4", tmp_path / "22.mp4"]


def test_refusals(tmp_path):
    assert find_mapping(tmp_path) is None
    with pytest.raises(UserError, match="is not a folder"):
        VideoFinder(tmp_path / "nowhere")
    (tmp_path / "map.txt").write_text("a vid1\nb\n")
    with pytest.raises(UserError, match=r"map\.txt, line 2"):
        VideoFinder(tmp_path, tmp_path / "map.txt")


def test_real_msvd_clips(real_data):
    root = real_data / "msvd_mini"
    finder = VideoFinder(root, find_mapping(root))
    found = {
        finder.find(r.video) for path in root.glob("*_qa.json") for r in read_annotations(path)
    }
    assert found == set(root.glob("YouTubeClips/*.avi"))
