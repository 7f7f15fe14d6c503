import io
from pathlib import Path

import pytest
import torch

from mmvqa.engine.checkpoint import FORMAT_VERSION, read_checkpoint, write_checkpoint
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
