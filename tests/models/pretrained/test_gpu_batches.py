"""What keeps a GPU busy changes no answer. These run it on the CPU."""

import json
import threading

import numpy as np
import pytest

from mmvqa import apis
from mmvqa.datasets.transforms import DecodeFrames
from mmvqa.engine.ahead import Ahead
from mmvqa.errors import UserError
from mmvqa.models.pretrained.hub_reader import HubReader
from tests.videos import write_video


@pytest.mark.parametrize(("config", "family"), [("blip", "blip"), ("smolvlm", "talkative_smolvlm")])
def test_frames_are_decoded_ahead_and_embedded_together(
    config, family, tiny, tmp_path, monkeypatch
):
    rng, ann = np.random.default_rng(0), tmp_path / "q.csv"
    for n in range(5):  # Of several shapes.
        write_video(
            tmp_path / f"{n}.mp4", rng.integers(256, size=(8, 32, 16 * n + 16, 3), dtype="B")
        )
    ann.write_text("video,question,answer\n" + "".join(f"{n}.mp4,who?,a\n" for n in range(5)))
    decode, threads, sizes = DecodeFrames.__call__, set(), []
    monkeypatch.setattr(
        DecodeFrames, "__call__", lambda *a: threads.add(threading.current_thread()) or decode(*a)
    )
    build = HubReader._convert

    def watched(reader):
        tower = reader.model.base_model.vision_model.post_layernorm
        tower.register_forward_hook(lambda _, inputs, output: sizes.append(len(output)))
        build(reader)

    monkeypatch.setattr(HubReader, "_convert", watched)

    def replies(on_gpu):
        monkeypatch.setattr(HubReader, "_on_gpu", on_gpu)
        monkeypatch.setenv("MMVQA_CACHE", str(folder := tmp_path / f"gpu{on_gpu}"))
        cfg = apis.load_config(f"zeroshot_{config}_custom", work_dir=folder, data_root=tmp_path)
        cfg.model.reader.name, cfg.model.evidence.name = tiny(family), tiny("siglip")
        cfg.model.dtype = "float32"
        threads.clear(), sizes.clear()
        cfg.model.reader.max_new_tokens = 3
        apis.test(cfg, ann=ann, dump=folder / "dump.jsonl")
        return [json.loads(line)["reply"] for line in (folder / "dump.jsonl").open()]

    alone = replies(False)
    assert threads == {threading.main_thread()} and set(sizes) == {1} and any(alone)
    assert replies(True) == alone and threading.main_thread() not in threads
    assert max(sizes) > (4 if config == "blip" else 1)


def test_a_loaders_error_comes_after_its_batches():
    def loader():
        yield from (1, 2)
        raise UserError("unreadable")

    seen = []
    with pytest.raises(UserError, match="unreadable"):
        seen.extend(Ahead(loader()))
    assert seen == [1, 2]
