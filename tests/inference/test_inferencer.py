import json
import shutil

import numpy as np
import pytest

from mmvqa import apis
from mmvqa.apis import VideoQAInferencer
from mmvqa.datasets.transforms import frames
from mmvqa.errors import UserError
from mmvqa.features.streams import StreamExtractor
from mmvqa.io.annotations import read_annotations
from tests.stored import CLIP, MODEL, STORED, edited
from tests.toy import toy_config, write_color_video, write_tiny_bert, write_tiny_vit

pytestmark = pytest.mark.filterwarnings("error:.*(preprocessing|true evidence|no frames)")


@pytest.fixture(scope="module")
def ask():
    return VideoQAInferencer(MODEL)


def trained_and_moved(cfg, tmp_path, cache_dir):
    """Return a checkpoint with neither its work dir nor a cache, and its test's predictions."""
    checkpoint = shutil.copy(apis.train(cfg), tmp_path / "alone.pth")
    apis.test(cfg, checkpoint, dump=tmp_path / "dump.jsonl")
    shutil.rmtree(cfg.work_dir)
    shutil.rmtree(cache_dir, ignore_errors=True)
    return checkpoint, list(map(json.loads, (tmp_path / "dump.jsonl").read_text().splitlines()))


def toy_questions(toy):
    records = read_annotations(toy / "test_qa.json")
    videos = [toy / "YouTubeClips" / f"-clip_{record.video}.avi" for record in records]
    return videos, [record.question for record in records]


def assert_same(asked, tested):
    assert len({round(row["confidence"], 6) for row in tested}) > 2, "the inputs must matter"
    for found, expected in zip(json.loads(json.dumps(asked)), tested, strict=True):
        assert found.keys() == expected.keys() - {"options", "window"}
        for key in ("prediction", "prediction_index", "clip_times", "span"):
            assert found[key] == expected[key]
        for key in ("confidence", "clip_scores"):
            assert found[key] == pytest.approx(expected[key], abs=1e-5)


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


def test_a_feature_model_answers_as_its_test_and_notices_a_changed_extractor(
    toy, tmp_path, cache_dir
):
    vit = tmp_path / "vit"
    steps = [dict(type="LoadFeatures"), dict(type="SampleFeatures", num_clips=3)]
    options = {
        "features.appearance": dict(type="HFImageExtractor", name=write_tiny_vit(vit)),
        "features.motion": dict(type="mmvqa.ForegroundMotion"),
        "model.text_encoder": dict(
            _delete_=True, type="mmvqa.HFTextEncoder", name=write_tiny_bert(tmp_path / "bert")
        ),
        "test_dataloader.dataset.pipeline": [*steps, dict(type="PackVQAInputs")],
    }
    cfg = toy_config(toy, tmp_path / "run", epochs=1, options=options)
    checkpoint, tested = trained_and_moved(cfg, tmp_path, cache_dir)
    asked = VideoQAInferencer(checkpoint)(*toy_questions(toy), batch_size=3)
    assert_same(asked["predictions"], tested)
    assert asked["visualization"] == [] and len(tested[0]["clip_scores"]) == 3

    processor = vit / "preprocessor_config.json"
    processor.write_text(json.dumps(json.loads(processor.read_text()) | {"do_normalize": False}))
    with pytest.warns(UserWarning, match="preprocessing"):
        VideoQAInferencer(checkpoint)
    write_tiny_vit(vit, seed=1)
    with pytest.raises(UserError, match="does not have the weights"):
        VideoQAInferencer(checkpoint)


def test_a_pixel_model_answers_as_its_test(toy, tmp_path, cache_dir, monkeypatch):
    cfg = apis.load_config(
        "confounder_vit-tiny_msvd", data_root=toy, work_dir=tmp_path / "run", epochs=1
    )
    cfg.param_scheduler = None
    checkpoint, tested = trained_and_moved(cfg, tmp_path, cache_dir)
    decodes = count_calls(monkeypatch, frames, "read_frames")
    assert_same(VideoQAInferencer(checkpoint)(*toy_questions(toy))["predictions"], tested)
    assert len(decodes) == len(tested) / 2
    with pytest.raises(UserError, match="reads pixels"):
        VideoQAInferencer(checkpoint, features=tmp_path)

    def as_in_training(steps):
        sample, decode, resize, crop, patchify, pack = steps
        chance, flip = dict(random=True), dict(type="FlipFrames", prob=0.99)
        return [sample | chance, decode, resize, crop | chance, flip, patchify, pack]

    augmented = edited(tmp_path / "a.pth", {"dataset.pipeline": as_in_training}, checkpoint)
    assert_same(VideoQAInferencer(augmented)(*toy_questions(toy))["predictions"], tested)


def test_a_multiple_choice_model_of_precomputed_features(tmp_path, cache_dir):
    data, rng = tmp_path / "data", np.random.default_rng(0)
    folders = [data / name for name in ("unused", "used")]
    for folder, width in zip(folders, (5, 6), strict=True):
        folder.mkdir(parents=True)
        for n in range(6):
            np.save(folder / f"v{n}.npy", rng.normal(size=(3 + n % 2, width)))
    options = [["red", "blue", "green"][: 2 + n % 2] for n in range(6)]
    rows = [
        dict(video=f"v{n}", question="which?", options=options[n], answer="red") for n in range(6)
    ]
    for split in ("train", "val", "test"):
        (data / f"{split}.json").write_text(json.dumps(rows))
    cfg = toy_config(
        data,
        tmp_path / "run",
        "igv_gcn-small_custom",
        1,
        {"features.streams": [1]},
        features=folders,
    )
    checkpoint, tested = trained_and_moved(cfg, tmp_path, cache_dir)

    ask = VideoQAInferencer(checkpoint, features=folders)
    results = ask([row["video"] for row in rows], "which?", options, return_vis=True)
    assert_same(results["predictions"], tested)
    assert len(results["visualization"]) == 6
    assert_same(ask(["v0", "v2", "v4"], "which?", ["red", "blue"])["predictions"], tested[::2])
    for arguments, message in [
        (("v0", "which?"), "two or more options"),
        (("v0", "which?", "red"), "must be a list"),
        (("v0", "which?", ["red", " "]), "Option 2 is empty"),
        ((CLIP, "which?", ["red", "blue"]), "named by its id"),
    ]:
        with pytest.raises(UserError, match=message):
            ask(*arguments)
    with pytest.raises(UserError, match=r"precomputed features \(unused, used\).*--features"):
        VideoQAInferencer(checkpoint)
    with pytest.raises(UserError, match=r"widths \[6\]"):
        VideoQAInferencer(checkpoint, features=folders[0])("v0", "which?", ["red", "blue"])


def test_each_video_is_read_once_and_again_when_it_changes(ask, tmp_path, monkeypatch):
    one, two = (write_color_video(tmp_path / f"{n}.mp4", n) for n in (1, 2))
    questions = ["who is there?", "what color?", "what is the wall?"]
    alone = [ask(v, q, return_vis=True) for v, q in zip([one, two, one], questions, strict=True)]
    reads, ask = count_calls(monkeypatch, StreamExtractor, "extract"), VideoQAInferencer(MODEL)

    ask(CLIP, "who?")
    together = ask([one, two, one], questions, batch_size=2, return_vis=True)
    ask(two, "who?")
    assert [path for _, path, _ in reads] == [CLIP, one, two]
    assert [row["id"] for row in together["predictions"]] == ["0", "1", "2"]
    for row, picture, single in zip(*together.values(), alone, strict=True):
        assert row["confidence"] == pytest.approx(single["predictions"][0]["confidence"])
        assert np.array_equal(picture, single["visualization"][0])

    ask(two, "who?", return_vis=True)
    two.write_bytes(one.read_bytes())
    again = ask(two, questions[0], return_vis=True, return_datasamples=True)
    assert again["predictions"][0].prediction.confidence == alone[0]["predictions"][0]["confidence"]
    assert np.array_equal(again["visualization"][0], alone[0]["visualization"][0])


def test_a_spliced_oracle_reads_the_whole_video_and_says_so(ask, tmp_path):
    def wrapped(dataset):
        dataset["pipeline"].insert(1, dict(type="mmvqa.KeepTrueSpans"))
        return dict(type="mmvqa.SplicedDataset", dataset=dataset)

    oracle = VideoQAInferencer(edited(tmp_path / "model.pth", {"dataset": wrapped}))
    with pytest.warns(UserWarning, match="true evidence"):
        assert oracle(CLIP, "who is there?") == ask(CLIP, "who is there?")


def test_asking_reads_a_filled_cache_and_adds_no_features_to_it(tmp_path, cache_dir, monkeypatch):
    fresh = VideoQAInferencer(MODEL)(CLIP, "who is there?")
    assert not list(cache_dir.rglob("*.safetensors"))
    shutil.copytree(STORED / "cache", cache_dir, dirs_exist_ok=True)
    monkeypatch.delattr(StreamExtractor, "extract")
    assert VideoQAInferencer(MODEL)(CLIP, "who is there?") == fresh


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CLIP, ["who?", " \n"]), "Question 2 is empty"),
        ((CLIP, None), "must be text"),
        ((CLIP, "who\udcff?"), "not UTF-8"),
        ((CLIP, "who? " * 30_000), "longer than"),
        ((CLIP, "who?", ["a", "b"]), "Leave out the options"),
        (([CLIP] * 2, ["who?"] * 3), "2 videos and 3 questions"),
        (("", "who?"), "No video"),
        (("x" * 5000, "who?"), "does not exist"),
        (("/dev/null", "who?"), "is not a file"),
        ((np.zeros((2, 8, 8, 3)), "who?"), "a path or an id"),
    ],
)
def test_a_mistake_is_named(ask, arguments, message):
    with pytest.raises(UserError, match=message):
        ask(*arguments)
