"""Pretrained models under every command, with tiny random weights."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import errors
from transformers import AutoModel, AutoTokenizer

from benchmarks.plain import PlainReader
from mmvqa import apis
from mmvqa.apis import VideoQAInferencer
from mmvqa.cli import main
from mmvqa.datasets import ByVideoSampler
from mmvqa.errors import UserError
from mmvqa.io import Record, read_frames
from mmvqa.io.annotations import read_annotations
from mmvqa.io.records import clean_answer
from mmvqa.models.encoders import pretrained
from tests.stored import CLIP, MODEL
from tests.toy import write_color_video, write_tiny_bert, write_tiny_vit
from tests.videos import write_video

QUESTIONS = ["who is there?", "what color is the wall?", "how many?", "why"]


@pytest.fixture
def shots(tmp_path):
    """40 frames, in four shots."""
    frames = np.random.default_rng(0).integers(256, size=(4, 2, 2, 3), dtype=np.uint8)
    return write_video(tmp_path / "shots.mp4", frames.repeat(10, 0).repeat(16, 1).repeat(24, 2))


def config(family, tiny, tmp_path, name="zeroshot_smolvlm_msvd"):
    cfg = apis.load_config(name.replace("smolvlm", family), work_dir=tmp_path / "work")
    cfg.model.reader.name, cfg.model.evidence.name = tiny(family), tiny("siglip")
    cfg.model.dtype = "float32"
    cfg.dump(tmp_path / "zero.py")
    return tmp_path / "zero.py"


def rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("family", ["blip", "smolvlm", "qwen2_vl", "llava_onevision", "llava"])
def test_a_folder_answers_as_plain_transformers_on_four_uniform_frames(family, tiny, shots):
    as_images = {} if family in ("blip", "smolvlm") else dict(frames_as="images")
    ask, plain = (
        VideoQAInferencer(tiny(family), evidence=False, dtype="float32", **as_images),
        PlainReader(tiny(family)),
    )
    frames, prompt = (
        read_frames(shots, [5, 15, 25, 35]),
        getattr(ask.model.reader, "prompt", "{question}"),
    )
    expected = [
        clean_answer(plain.answer(frames, prompt.format(question=q.capitalize())))
        for q in QUESTIONS
    ]
    for size in (1, 3):
        found = ask(shots, QUESTIONS, batch_size=size)["predictions"]
        assert [row["prediction"] for row in found] == expected
    assert found[0]["clip_scores"] is found[0]["span"] is None and 0 < found[0]["confidence"] <= 1


@pytest.mark.parametrize("matcher", ["siglip", "clip"])
def test_the_answer_comes_from_the_evidence_alone(matcher, tiny, shots):
    ask = VideoQAInferencer(tiny("blip"), evidence=tiny(matcher), dtype="float32")
    questions = ["who is eating?", "what color is the wall?", "how many dogs?", "why"]
    plain, results = PlainReader(tiny("blip")), ask(shots, questions, return_vis=True)
    assert any(min(row["clip_scores"]) < 0.5 for row in results["predictions"])
    for question, row in zip(questions, results["predictions"], strict=True):
        (chosen,) = np.nonzero(np.array(row["clip_scores"]) > 0.5)
        moments, shown = (
            row["moments"] or [(0, 1.6, 1)],
            np.round(np.multiply(row["clip_times"], 25)),
        )
        middles = shown.sum(1).astype(int) // 2  # Each clip's middle frame.
        assert row["span"] == pytest.approx(moments[0][:2])
        inside = [any(start <= at < end for start, end, _ in moments) for at in middles / 25]
        assert chosen.tolist() == np.flatnonzero(inside).tolist()
        parts = min(len(chosen), 4)
        edges = np.arange(parts + 1) * len(chosen) // parts
        frames = read_frames(shots, middles[chosen[(edges[:-1] + edges[1:]) // 2]])
        assert row["prediction"] == clean_answer(plain.answer(frames, question))
    assert len(results["visualization"]) == 4


def test_one_model_takes_both_kinds_of_question_and_any_number_of_options(tiny, shots):
    ask, many = (
        VideoQAInferencer(tiny("smolvlm"), evidence=False, dtype="float32"),
        list(map(str, range(150))),
    )
    free, chosen, reversed_ = ask(shots, "who?", [[], many, many[::-1]])["predictions"]
    assert free["prediction_index"] is None and len(chosen["top"]) == 5
    assert chosen["prediction"] == reversed_["prediction"] == many[chosen["prediction_index"]]
    assert chosen["confidence"] == pytest.approx(reversed_["confidence"], abs=1e-4)


def test_a_still_shot_says_that_no_moment_stands_out(tiny, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert main(["ask", tiny("blip"), "--evidence-model", tiny("siglip"), str(CLIP), "who?"]) == 0
    assert (
        "No moment stands out. The answer comes from the whole video, 0:00 to 0:00.3"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize("family", ["blip", "smolvlm"])
def test_test_needs_no_checkpoint_and_no_training_split(family, tiny, toy, shots, tmp_path):
    path, dump = config(family, tiny, tmp_path), tmp_path / "dump.jsonl"
    (toy / "train_qa.json").unlink()
    (toy / "YouTubeClips" / "-clip_13.avi").write_bytes(shots.read_bytes())
    questions = json.loads((toy / "test_qa.json").read_text())
    (toy / "test_qa.json").write_text(json.dumps(questions[::2] + questions[1::2]))
    assert main(["test", str(path), "--data-root", str(toy), "--dump", str(dump)]) == 0
    records = read_annotations(toy / "test_qa.json")
    videos = [toy / "YouTubeClips" / f"-clip_{record.video}.avi" for record in records]
    asked = VideoQAInferencer(path)(videos, [record.question for record in records])["predictions"]
    for record, tested, answer in zip(records, rows(dump), asked, strict=True):
        assert (tested["id"], tested["prediction"]) == (record.id, answer["prediction"])
        assert tested["clip_scores"] == pytest.approx(answer["clip_scores"], abs=1e-4)
    used = json.loads((tmp_path / "work" / "pretrained.json").read_text())
    assert used["reader"] == dict(name=tiny(family), revision=None) and used["dtype"] == "float32"


def test_three_ranks_give_the_dump_of_one(tiny, toy, tmp_path):
    flags = [
        str(config("blip", tiny, tmp_path)),
        "3",
        "--data-root",
        str(toy),
        "--no-evidence",
        "--dump",
    ]
    command = [Path(__file__).parents[2] / "tools" / "dist_test.sh", *flags, tmp_path / "three"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert main(["test", flags[0], *flags[2:], str(tmp_path / "one")]) == 0
    three, one = (
        [(r["id"], r["prediction"]) for r in rows(tmp_path / n)] for n in ("three", "one")
    )
    assert three == one and len(one) == 8


@pytest.mark.parametrize("ranks", [1, 2, 3, 9])
def test_the_sampler_repeats_only_what_mmengine_cuts_off(ranks, monkeypatch):
    class Dataset(str):
        def get_data_info(self, index):
            return {"record": Record("", self[index], "")}

    parts = []
    for rank in range(ranks):
        monkeypatch.setattr(
            "mmvqa.datasets.samplers.get_dist_info", lambda rank=rank: (rank, ranks)
        )
        parts.append(list(ByVideoSampler(Dataset("abcabca"))))
    assert sorted([index for turn in zip(*parts, strict=True) for index in turn][:7]) == list(
        range(7)
    )
    assert ranks != 3 or parts == [[0, 3, 6], [1, 4, 4], [2, 5, 5]]


def test_an_audit_compares_a_pretrained_model_with_a_checkpoint(tiny, toy, shots, tmp_path):
    (toy / "YouTubeClips" / "-clip_13.avi").write_bytes(shots.read_bytes())  # Of another size.
    flags = ["--data-root", str(toy), "--evidence-model", tiny("siglip"), "--dtype", "float32"]
    assert main(["audit", tiny("blip"), str(MODEL), *flags, "--out", str(tmp_path)]) == 0
    found = json.loads((tmp_path / "audit.json").read_text())
    pretrained = found["models"][0]
    assert found["questions"] == 8 and len(found["comparisons"]) == 1
    assert pretrained["probes"]["evidence_only"]["same_answer"]["value"] == 100
    assert pretrained["probes"]["swapped_video"]["same_answer"]["value"] < 100
    assert found["checkpoints"][pretrained["name"]]["pretrained"]["reader"]["name"] == tiny("blip")


def test_evidence_from_features_in_a_sentence_encoders_space(tmp_path, tiny):
    bert, folder = write_tiny_bert(tmp_path / "bert"), tmp_path / "features"
    tokens = AutoTokenizer.from_pretrained(bert)("cats", return_tensors="pt")
    question = (
        AutoModel.from_pretrained(bert)(**tokens).last_hidden_state[0].mean(0).detach().numpy()
    )
    folder.mkdir()
    np.save(
        folder / "7.npy", np.array([question if 10 <= n < 15 else -question for n in range(20)])
    )
    (tmp_path / "val.csv").write_text(
        "video_id,qid,question,answer,type,a0,a1\n7,0,cats,cats,CW,cats,wall"
    )
    (tmp_path / "gsub_val.json").write_text(
        json.dumps({"7": dict(duration=40, location={"0": [[20, 30]]})})
    )
    command = ["test", "zeroshot_siglip_nextgqa", "--data-root", tmp_path, "--features", folder]
    command += ["--work-dir", tmp_path, "--split", "val", "--evidence-model"]
    assert main([*map(str, command), bert]) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["miou"], metrics["miou/whole_video"], metrics["missing"]) == (100, 25, 0)
    assert main([*map(str, command), tiny("siglip")]) == 2
    ask = VideoQAInferencer("zeroshot_siglip_nextgqa", features=folder, evidence=bert)
    (found,) = ask("7", "cats")["predictions"]
    assert found["prediction"] is None and sum(score > 0.5 for score in found["clip_scores"]) == 5
    np.save(folder / "8.npy", np.array([-question] * 20))
    ask = VideoQAInferencer("zeroshot_siglip_nextgqa", features=folder, evidence=bert)
    (found,) = ask("8", "cats")["predictions"]
    assert (found["moments"], found["span"], found["note"]) == ([], None, "Nothing matches.")


def test_large_frames_are_shrunk_as_they_are_decoded(tmp_path):
    video = write_color_video(tmp_path / "v.mp4", 0)
    small = read_frames(video, [0, 1, 2, 3], max_pixels=4 * 64)
    assert (
        small.shape == (4, 8, 8, 3)
        and abs(small[0, 0, 0] - read_frames(video, [0])[0, 0, 0].astype(int)).max() < 3
    )


def refusal(kind, status):
    response = SimpleNamespace(status_code=status, headers={}, request=None)
    return kind("No.", response=response)


def test_a_gated_model_says_how_to_get_access(monkeypatch):
    def gated(*arguments, **settings):
        raise refusal(errors.GatedRepoError, 403)

    monkeypatch.setattr(pretrained, "_hub_answers", lambda name: False)
    monkeypatch.setattr("transformers.utils.hub.hf_hub_download", gated)
    with pytest.raises(UserError, match=r"(?s)it is gated.*Accept its terms.*hf auth login"):
        VideoQAInferencer("lab/gated", evidence=False)


@pytest.mark.parametrize("status", [None, 429, 503])
def test_without_the_hub_a_name_is_pinned_to_its_cached_commit(status, tiny, tmp_path, monkeypatch):
    def unreachable(*arguments, **settings):
        raise refusal(errors.HfHubHTTPError, status) if status else ConnectionError

    home, commit = tmp_path / "models--lab--blip", "0123456789" * 4
    shutil.copytree(tiny("blip"), home / "snapshots" / commit)
    (home / "refs").mkdir(), (home / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.model_info", unreachable)
    monkeypatch.setattr(pretrained, "_hub_answers", pretrained._hub_answers.__wrapped__)
    monkeypatch.setattr("socket.getaddrinfo", lambda *a, **k: pytest.fail("it tried again"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for name in ("lab/blip", f"lab/blip@{commit}"):
        used = VideoQAInferencer(name, evidence=False).loaded.hub_models
        assert used == {"reader": dict(name="lab/blip", revision=commit)}
    with pytest.raises(UserError, match=r"(?s)hf download google/siglip.*--no-evidence"):
        VideoQAInferencer("lab/blip")
    with pytest.raises(UserError, match=r"(?s)hf download lab/other.*google/siglip"):
        VideoQAInferencer("lab/other")


def test_a_models_own_code_is_never_run(tiny, tmp_path):
    folder = shutil.copytree(tiny("smolvlm"), tmp_path / "model")
    (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    settings = json.loads((folder / "config.json").read_text())
    settings |= dict(auto_map=dict(AutoConfig="mine.Config"), attn_implementation="lab/kernel")
    (folder / "config.json").write_text(json.dumps(settings))
    assert (
        VideoQAInferencer(folder, evidence=False).model.reader.model.config._attn_implementation
        == "sdpa"
    )
    (folder / "config.json").write_text(json.dumps(settings | dict(model_type="mine")))
    with pytest.raises(UserError, match="never runs a model's own code"):
        VideoQAInferencer(folder, evidence=False)
    assert not (tmp_path / "ran").exists()


def test_mistakes_are_named(tiny, toy, tmp_path, capsys):
    question, zero = [CLIP, "who?"], config("blip", tiny, tmp_path)
    bases = Path(__file__).parents[2] / "configs" / "_base_"
    bare = shutil.copytree(tiny("smolvlm"), tmp_path / "bare")
    (bare / "chat_template.jinja").unlink()
    for command, message in [
        (["ask", tiny("siglip"), *question], "is a SiglipModel, which mmvqa cannot ask"),
        (["ask", bare, *question, "--no-evidence"], "has no chat template"),
        (["ask", tmp_path, *question], "folder without a Hugging Face model"),
        (["ask", "erm_gcn_planted", *question], "must be trained first"),
        (["ask", "zeroshot_blip_msdv", *question], "Did you mean zeroshot_blip_msvd"),
        (["ask", bases / "default_runtime.py", *question], "has no model.type"),
        (["ask", bases / "models" / "blip.py", *question], "has no test_dataloader"),
        (["ask", "runs/best.pth", *question], "The checkpoint runs/best.pth does not exist"),
        (["ask", "lab/model", "absent.mp4", "who?"], "absent.mp4 does not exist"),
        (["ask", zero, *question, "--options", "one"], "two or more options"),
        (
            ["ask", zero, *question, "--evidence-model", write_tiny_vit(tmp_path / "v")],
            "no image-text",
        ),
        (
            ["ask", zero, *question, "--evidence-model", write_tiny_bert(tmp_path / "b")],
            "reads no images",
        ),
        (["ask", zero, CLIP], "Give a video and its questions"),
        (["ask", MODEL, *question, "--no-evidence"], "for pretrained models only"),
        (["test", zero, MODEL], "takes no checkpoint"),
        (["test", "erm_gcn_planted"], "Give a checkpoint"),
        (["train", zero, "--data-root", toy], "needs no training"),
    ]:
        assert main(list(map(str, command))) == 2, command
        assert message in capsys.readouterr().err, command


@pytest.mark.parametrize("family", ["blip", "smolvlm"])
def test_a_benchmark_with_windows_and_odd_options_is_tested_scored_and_audited(
    family, tiny, shots, tmp_path, capsys
):
    options = (["red"], ["", "red", "blue", ""], ["blue", "red"])
    asked = [
        dict(video="shots", question="why", candidates=texts, truth="red", start=0.4 * n, end=1.2)
        for n, texts in enumerate(options)
    ]
    (ann := tmp_path / "mvbench.json").write_text(json.dumps(asked))
    cfg, dump = str(config(family, tiny, tmp_path)), str(tmp_path / "dump.jsonl")
    flags = ["--ann", str(ann), "--column", "answer=truth"]
    assert main(["test", cfg, "--data-root", str(tmp_path), "--dump", dump, *flags]) == 0
    for number, row in enumerate(rows(dump)):
        assert (row["clip_times"][0][0], row["clip_times"][-1][1]) == pytest.approx(
            (0.4 * number, 1.2)
        )
        assert {ranked["answer"] for ranked in row["top"]} == set(options[number]) - {""}
    capsys.readouterr()
    assert main(["score", dump, "--json", *flags]) == 0
    tested = json.loads((tmp_path / "work" / "metrics.json").read_text())
    assert json.loads(capsys.readouterr().out) == tested
    assert main(["audit", cfg, "--data-root", str(tmp_path), "--out", str(tmp_path), *flags]) == 0
