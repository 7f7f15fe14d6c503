import io
from pathlib import Path

import pytest
import torch

from mmvqa.checkpoints.format import FORMAT_VERSION, read_checkpoint, write_checkpoint
from mmvqa.errors import UserError

META = {"mmvqa": {"format_version": FORMAT_VERSION, "config": "{}"}}


def test_code_in_the_pickle_is_refused_and_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"meta": META, "state_dict": Payload()}, tmp_path / "bad.pth")
    with pytest.raises(UserError, match="holds code"):
        read_checkpoint(tmp_path / "bad.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"meta": META | {"config": "import os"}}, "config as code"),
        ({"meta": {"mmvqa": META["mmvqa"] | {"config": "import os"}}}, "never as code"),
        ({"meta": {"mmvqa": {"format_version": FORMAT_VERSION + 1}}}, "Upgrade mmvqa"),
        ({"state_dict": {}}, "not an mmvqa checkpoint"),
        ([1, 2], "not an mmvqa checkpoint"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "other.pth")
    with pytest.raises(UserError, match=message):
        read_checkpoint(tmp_path / "other.pth")


def test_a_cut_file_is_called_damaged(tmp_path):
    path = tmp_path / "cut.pth"
    write_checkpoint(path, {"meta": META, "state_dict": {"w": torch.ones(1000)}})
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match="damaged"):
        read_checkpoint(path)


def test_no_flipped_bit_changes_what_is_loaded(tmp_path):
    path, weights = tmp_path / "model.pth", torch.arange(8.0)
    write_checkpoint(path, {"meta": META, "state_dict": {"w": weights}})
    sound, refused = path.read_bytes(), []
    for place in range(len(sound)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 16]) + sound[place + 1 :])
        try:
            loaded = read_checkpoint(path)
        except UserError:
            refused.append(place)
        else:  # Padding, or a field that nothing reads.
            assert loaded["meta"] == META and loaded["state_dict"]["w"].equal(weights)
    assert sound.index(weights.numpy().tobytes()) in refused


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    with pytest.raises(UserError, match=r"could never be loaded.*pathlib"):
        write_checkpoint(tmp_path / "model.pth", {"meta": META, "hook": tmp_path})
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, data):
            if self.tell() + len(data) > 2000:
                raise OSError(28, "No space left on device")
            return super().write(data)

    path = tmp_path / "last.pth"
    write_checkpoint(path, {"meta": META, "state_dict": {}})
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr(Path, "open", lambda *_: FullDisk())
        write_checkpoint(path, {"meta": META, "state_dict": {"w": torch.ones(1000)}})
    assert read_checkpoint(path)["state_dict"] == {}
