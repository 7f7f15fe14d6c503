"""Every family trains on two ranks, resumes, exports, and is then asked as an untuned model."""

import json
import math
import shutil

import pytest
import torch
import transformers as tf
from peft import LoraConfig, PeftModel, get_peft_model
from PIL import Image

from mmvqa import apis
from mmvqa.checkpoints.format import read_checkpoint
from mmvqa.cli import main
from mmvqa.errors import UserError
from mmvqa.io.video.reading import read_frames
from mmvqa.models.pretrained import ChatVLM
from tests import jobs
from tests.toy import write_color_video
from tests.tuning import CHATS, SIZE, tuning_config

METHODS = ["erm", "igv", "igv-sparse", "confounder"]
QUICK = {"optim_wrapper.optimizer.lr": 0.02}


def run(*words):
    return main(list(map(str, words)))


def plain_reply(base, adapters, video, family):
    """The greedy reply and its log-probability, with nothing of mmvqa's but the frames."""
    kind = tf.BlipForQuestionAnswering if family == "blip" else tf.AutoModelForImageTextToText
    model, processor = kind.from_pretrained(base), tf.AutoProcessor.from_pretrained(base)
    model = PeftModel.from_pretrained(model, adapters) if adapters else model
    images = [Image.fromarray(frame) for frame in read_frames(video, [4])]
    if family == "blip":
        inputs = processor(images, "who is there?", return_tensors="pt")
    else:
        images = [images[0].resize(SIZE)] if family.startswith(("qwen", "llava_")) else images
        images *= 2 if family == "llava_onevision" else 1
        asked = {"type": "text", "text": "Who is there? Answer with a single word."}
        chat = [{"role": "user", "content": [*[{"type": "image"}] * len(images), asked]}]
        text = processor.apply_chat_template(chat, add_generation_prompt=True)
        whole = {"smolvlm": dict(do_image_splitting=False), "internvl": dict(crop_to_patches=False)}
        inputs = processor([images], text, return_tensors="pt", **whole.get(family, {}))
    found = model.generate(
        **inputs, max_new_tokens=8, return_dict_in_generate=True, output_logits=True
    )
    tokens = found.sequences[0, -len(found.logits) :]
    reply = processor.tokenizer.decode(tokens, skip_special_tokens=True).strip()
    log_p = torch.cat(found.logits).log_softmax(1).amax(1)
    is_ended = len(tokens) > 1 and tokens[-1] in processor.tokenizer.all_special_ids
    return reply, log_p[: len(tokens) - int(is_ended)].sum().item()


@pytest.mark.parametrize("family", ["blip", "smolvlm", *CHATS])
def test_an_exported_adapter_replies_alike_in_plain_transformers(family, tiny, toy, tmp_path):
    name = f"erm_{'blip' if family == 'blip' else 'smolvlm'}_msvd"
    options = QUICK | {"features.num_clips": 1}
    cfg = tuning_config(tiny, name, toy, tmp_path / "work", 1, options, family)
    checkpoint, out, video = apis.train(cfg), tmp_path / "out", toy / "YouTubeClips/-clip_13.avi"
    assert run("export", checkpoint, "--out", out) == 0
    expected, log_p = plain_reply(tiny(family), out, video, family)
    assert log_p != pytest.approx(plain_reply(tiny(family), None, video, family)[1], abs=1e-3)
    for ask in (
        apis.VideoQAInferencer(checkpoint),
        apis.VideoQAInferencer(out, evidence=False, dtype="float32"),
    ):
        (found,) = ask(video, "who is there?")["predictions"]
        assert found["reply"] == expected
        if found["confidence"] is not None:  # A checkpoint's frames were stored in float16.
            assert math.log(found["confidence"]) == pytest.approx(log_p, abs=0.02)


@pytest.mark.parametrize(("number", "family"), list(enumerate(CHATS, 1)))
def test_each_family_resumes_exactly_on_two_ranks(number, family, tiny, toy, tmp_path):
    name = f"{METHODS[number % 4]}_smolvlm_msvd"
    options = {"model.backbone.with_cp": True, "optim_wrapper.accumulative_counts": 2}
    whole, killed = (tuning_config(tiny, name, toy, tmp_path / r, 2, options, family) for r in "ab")
    assert jobs.on_ranks(2, jobs.train, whole) == [0, 0]
    assert all(jobs.on_ranks(2, jobs.train, killed, 3))
    killed.resume = True
    assert jobs.on_ranks(2, jobs.train, killed) == [0, 0]
    jobs.assert_same_run(tmp_path / "a", tmp_path / "b")


def write_choices(folder, answers=True):
    rows = ["video,question,answer,options"]
    for n in range(12):
        write_color_video(folder / f"{n}.mp4", n)
        rows.append(f"{n},which colour?,{['red', 'green', 'blue'][n % 3] * answers},red|green|blue")
    (folder / "questions.csv").write_text("\n".join(rows))
    return folder


def options_config(tiny, data, work_dir, options=()):
    return tuning_config(tiny, "igv-options_smolvlm_custom", data, work_dir, 2, options)


def test_shuffled_options_resume_exactly(tiny, tmp_path):
    data = write_choices(tmp_path / "data")
    options = {"model.intervention.type": "ShuffleOptions", "train_dataloader.batch_size": 2}
    whole, killed = (options_config(tiny, data, tmp_path / r, options) for r in "ab")
    assert jobs.on_ranks(2, jobs.train, whole) == [0, 0]
    assert all(jobs.on_ranks(2, jobs.train, killed, 4))
    killed.resume = True
    assert jobs.on_ranks(2, jobs.train, killed) == [0, 0]
    jobs.assert_same_run(tmp_path / "a", tmp_path / "b")


def test_options_train_without_answers(tiny, tmp_path):
    cfg = options_config(tiny, write_choices(tmp_path / "data", False), tmp_path / "work")
    with pytest.raises(UserError, match="--no-validate"):
        apis.train(cfg)
    cfg.dump(tmp_path / "config.py")
    assert run("train", tmp_path / "config.py", "--no-validate") == 0
    weights = read_checkpoint(tmp_path / "work" / "epoch_2.pth")["state_dict"]
    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)


@pytest.fixture(scope="module")
def tuned(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    return apis.train(options_config(tiny, write_choices(folder / "data"), folder / "work", QUICK))


@pytest.fixture
def asked(monkeypatch):
    """Each prompt that a chat model reads from frames, and whether it has adapters."""
    found, read = [], ChatVLM._read

    def spy(self, frames, prompts, scored):
        is_tuned = any(p.any() for name, p in self.named_parameters() if "lora_B" in name)
        found.extend((prompt, is_tuned) for prompt in prompts)
        return read(self, frames, prompts, scored)

    monkeypatch.setattr(ChatVLM, "_read", spy)
    return found


def test_a_checkpoint_takes_evidence_subtitles_and_the_premise_check(tuned, tiny, asked, tmp_path):
    video, subtitles = tuned.parent.parent / "data" / "1.mp4", tmp_path / "1.srt"
    subtitles.write_text("1\n00:00:00,000 --> 00:00:01,000\nthe wall is green\n")
    ask = apis.VideoQAInferencer(tuned, evidence=tiny("clip"), decline=True)
    (found,) = ask(video, "which colour at the end?", ["red", "green"])["predictions"]
    assert found["span"][0] > 0 and "B. green" in asked[0][0] and "declined" in found
    ask = apis.VideoQAInferencer(tuned, evidence=False, subtitles=subtitles)
    ask(video, "which colour?", ["red", "green"])
    assert "the wall is green" in asked[-1][0] and all(is_tuned for _, is_tuned in asked)


def test_every_command_asks_it_in_that_way(tuned, tiny, asked, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = tuned.parent.parent / "data"
    how = "--evidence", tiny("clip"), "--ann", data / "questions.csv", "--videos", data
    for words in (
        ("test", tuned, *how),
        ("repair", tuned, *how, "--out", "fixed.json"),
        ("audit", tuned, *how, "--out", "audit"),
        ("eval", tuned, "--evidence-model", *how[1:], "--out", "eval"),
        ("ask", "fixed.json", data / "1.mp4", "who?"),
    ):
        asked.clear()
        assert run(*words) == 0
        assert asked and all(is_tuned for _, is_tuned in asked), words
        printed = "".join(capsys.readouterr())
        assert words[0] == "ask" or "trained on" in " ".join(printed.split()), printed
    assert run("test", "igv-options_smolvlm_custom", tuned, *how) == 2
    assert "zeroshot_* config" in capsys.readouterr().err


def test_what_does_not_fit_is_refused(tuned, tiny, tmp_path, capsys):
    out = tmp_path / "out"
    assert run("export", tuned, "--out", tiny("smolvlm")) == 2
    assert "holds another model" in capsys.readouterr().err
    assert run("export", tuned, "--out", out) == run("export", tuned, "--out", out) == 0
    config = json.loads((out / "adapter_config.json").read_text())
    for change in {"r": 4}, {"base_model_name_or_path": tiny("llava")}, {"target_modules": "x"}:
        (out / "adapter_config.json").write_text(json.dumps(config | change))
        with pytest.raises(UserError, match=r"does not fit|cannot take these|not have the weights"):
            apis.VideoQAInferencer(out, evidence=False)


def test_a_changed_base_is_refused_and_a_lost_selector_is_warned_of(tiny, toy, tmp_path):
    base = shutil.copytree(tiny("smolvlm"), tmp_path / "base")
    cfg = tuning_config(lambda _: str(base), "igv_smolvlm_msvd", toy, tmp_path / "work")
    checkpoint, settings = apis.train(cfg), dict(evidence=False, fps=1)
    with pytest.warns(UserWarning, match="without its choice of clips"):
        apis.VideoQAInferencer(checkpoint, **settings)
    assert run("export", checkpoint, "--out", tmp_path / "out") == 0
    shutil.copytree(tiny("talkative_smolvlm"), base, dirs_exist_ok=True)
    for model in checkpoint, tmp_path / "out":
        with pytest.raises(UserError, match="does not have the weights"):
            apis.VideoQAInferencer(model, **settings)
    with pytest.warns(UserWarning, match="Only in float32"):
        apis.VideoQAInferencer(tmp_path / "out", dtype="bfloat16", **settings)


def test_another_programs_adapter_is_asked_as_its_base_is(tiny, tuned, asked, tmp_path):
    model = tf.AutoModelForImageTextToText.from_pretrained(base := tiny("talkative_smolvlm"))
    get_peft_model(model, LoraConfig(target_modules=["v_proj"])).save_pretrained(tmp_path / "idle")
    data, dumps = tuned.parent.parent / "data", []
    for name in base, tmp_path / "idle":
        out = tmp_path / f"out{len(dumps)}"
        assert run("eval", name, "--ann", data / "questions.csv", "--out", out) == 0
        (cell,) = json.loads((out / "results.json").read_text())["cells"]
        found = apis.VideoQAInferencer(name, evidence=False)(data / "1.mp4", "who?")["predictions"]
        dumps.append(((out / cell["dump"]).read_text(), found))
    assert dumps[0] == dumps[1] and "A. red" in asked[0][0]


def test_mixed_precision_is_refused_for_weights_in_half_precision(tiny, tuned, tmp_path):
    options = {"model.backbone.dtype": "bfloat16", "optim_wrapper.type": "AmpOptimWrapper"}
    with pytest.raises(UserError, match="Leave out --amp"):
        apis.train(options_config(tiny, tuned.parent.parent / "data", tmp_path, options))
