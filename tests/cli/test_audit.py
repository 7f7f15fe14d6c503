import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from mmvqa import apis
from mmvqa.audit.probing.models import model_names
from mmvqa.cli import main
from tests.stored import MARKUP, edited
from tests.toy import COLORS, NO_DOWNLOADS, TINY_MODEL, write_color_video


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def audit(out, *arguments):
    assert main(["audit", *map(str, arguments), "--out", str(out)]) == 0
    return json.loads((out / "audit.json").read_text()), Page(out / "report.html")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rows(numbers):
    """Multiple choice, whose question gives the answer away, with markup in every text."""
    options = [f"{MARKUP} {color}" for color in COLORS]
    return [
        dict(
            id=f"../{n}",
            video=f"<b>[red]{n}",
            question=f"{MARKUP} \x1b[2J hint{n % 3 if n % 10 else (n + 1) % 3}",
            options=options,
            answer=options[n % 3],
            type=MARKUP,
        )
        for n in numbers
    ]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A data root without videos, its features, and a checkpoint."""
    folder = tmp_path_factory.mktemp("audit")
    root, features = folder / "data", folder / "features"
    root.mkdir(), features.mkdir()
    write_rows(root / "train.jsonl", rows(range(90)))
    write_rows(root / "val.jsonl", rows(range(90, 93)))
    write_rows(root / "test.jsonl", rows(range(93, 114)))
    for n in range(114):
        np.save(features / f"<b>[red]{n}.npy", np.random.default_rng(n).random((2 + n % 3, 6)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMVQA_CACHE", str(folder / "cache"))
        options = TINY_MODEL | NO_DOWNLOADS | {"train_dataloader.batch_size": 45}
        settings = dict(data_root=root, features=[features], work_dir=folder / "run", epochs=1)
        cfg = apis.load_config("igv_gcn-small_custom", options=options, **settings)
        return root, features, apis.train(cfg)


def test_text_stays_text_and_missing_videos_are_explained(trained, tmp_path, capsys):
    root, features, checkpoint = trained
    copies = [tmp_path / "<i>[red]$x$.pth", tmp_path / "b\x1b[2J.pth"]
    for copy in copies:
        shutil.copy(checkpoint, copy)
    moved = shutil.copytree(features, tmp_path / "moved")
    out = tmp_path / "out"
    found, page = audit(out, *copies, "--data-root", root, "--features", moved)

    printed = capsys.readouterr().out
    assert "<i>[red]$x$.pth" in printed and "<script>" in printed and "\x1b[2J" not in printed
    assert MARKUP in page.text and "<i>[red]$x$.pth" in page.text and "<b>[red]" in page.text
    assert "\x1b" not in page.text and not page.tags & {"script", "img", "link"}
    assert sorted(path.name for path in out.iterdir()) == [
        "audit.json",
        "hard.jsonl",
        "next",
        "replies.jsonl",
        "report.html",
    ]
    assert found["notes"] == ["No videos were found, so frames are left out."]
    assert found["notes"][0] in page.text

    assert "guessing. The wording gives answers away" in found["summary"]
    assert found["baselines"]["chance"]["value"] == pytest.approx(100 / 3)
    assert found["baselines"]["options_only"]["value"] == pytest.approx(100 / 3)
    (comparison,) = found["comparisons"]
    assert (
        comparison["accuracy"]["value"] == 0 and comparison["probes"]["swapped_video"]["value"] == 0
    )
    for outcome, examples in found["gallery"].items():
        assert {e["right"][e["drawn_for"]] for e in examples} == {outcome == "right"}


def test_one_video_no_training_split_and_a_file_that_is_no_video(trained, tmp_path):
    ann = write_rows(tmp_path / "mine.jsonl", rows([100]))
    root = tmp_path / "root"
    root.mkdir()
    (root / "<b>[red]100.mp4").write_text("no video")
    found, page = audit(tmp_path / "out", trained[2], "--data-root", root, "--ann", ann)
    assert found["summary"] == "IGV does not clearly beat guessing."
    assert "ok" not in {finding["level"] for finding in found["findings"]}
    assert "swapped_video" not in found["models"][0]["probes"]
    for note in ("training split could not be read", "only one video", "missing or unreadable"):
        assert note in page.text

    write_color_video(root / "<b>[red]100.mp4", 1)
    _, page = audit(tmp_path / "out", trained[2], "--data-root", root, "--ann", ann)
    assert sum(address.startswith("data:image/jpeg") for address in page.addresses) == 3


def test_a_model_of_pixels_is_audited_as_it_is_tested(toy, tmp_path):
    tiny = {"model.backbone.channels": 12, "model.head.hidden_channels": 8, "param_scheduler": None}
    settings = dict(data_root=toy, work_dir=tmp_path / "run", epochs=1, options=tiny)
    cfg = apis.load_config("confounder_vit-tiny_msvd", **settings)
    checkpoint = apis.train(cfg)
    scores = apis.test(cfg, checkpoint, split="val")
    (toy / "test_qa.json").unlink()
    (toy / "YouTubeClips" / "-clip_1.avi").unlink()
    found, page = audit(tmp_path / "out", checkpoint, "--data-root", toy)
    (model,) = found["models"]
    assert found["split"] == "val" and model["accuracy"]["value"] == pytest.approx(
        scores["accuracy"]
    )
    assert list(model["queries"]) == ["text", "video"] and "confounder queries have" in page.text
    assert "There is no test split" in page.text and "1 of 9 training videos" in page.text
    assert {address[:5] for address in page.addresses if address[0] != "#"} == {"data:"}


def test_mistakes_are_named(trained, tmp_path, capsys):
    root, _, checkpoint = trained
    hidden = [{k: v for k, v in row.items() if k != "answer"} for row in rows([100])]
    other = edited(tmp_path / "other.pth", {"dataset.indices": 5}, checkpoint)
    odd = edited(tmp_path / "odd.pth", {"dataset.colour": 5}, checkpoint)
    (tmp_path / "file").touch()
    for arguments, message in (
        ([tmp_path / "absent.pth"], "does not exist"),
        ([checkpoint, "--data-root", tmp_path / "absent"], "--data-root"),
        ([checkpoint, "--split", "ood"], "ood"),
        ([checkpoint, "--ann", write_rows(tmp_path / "hidden.jsonl", hidden)], "needs answers"),
        ([checkpoint, "--out", tmp_path / "file"], "Choose another --out"),
        ([checkpoint, other], "different datasets"),
        ([odd], "cannot be built"),
    ):
        usual = {"--data-root": root, "--out": tmp_path / "out"}
        flags = [word for pair in usual.items() if pair[0] not in arguments for word in pair]
        assert main(list(map(str, ["audit", *flags, *arguments]))) == 2
        assert message in capsys.readouterr().err


def test_checkpoints_get_short_distinct_names():
    paths = [Path("runs", name, "best.pth") for name in ("a/seed0", "a/seed1", "b/seed0")]
    assert model_names(paths, ["ERM", "IGV", "SparseIGV"]) == ["ERM", "IGV", "SparseIGV"]
    assert model_names(paths, ["ERM"] * 3) == ["a/seed0", "a/seed1", "b/seed0"]
    assert model_names(paths[:2], ["ERM"] * 2) == ["seed0", "seed1"]
