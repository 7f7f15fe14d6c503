"""`mmvqa eval` beside lmms-eval, with the same frames, prompt and precision."""

import json
import os
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import torch

from benchmarks.timing import Figures, now
from mmvqa.devices import best_dtype
from mmvqa.errors import UserError
from mmvqa.io.annotations import read_annotations
from mmvqa.io.records import Record, rows_by_video
from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.io.video.sampling import sample_clips
from mmvqa.io.video_finder import VideoFinder
from mmvqa.models.pretrained import prompts

_TOKENS = 16
_TASK = f"""task: parity
dataset_path: json
dataset_kwargs:
  data_files:
    test: QUESTIONS
test_split: test
output_type: generate_until
doc_to_messages: !function task.messages
doc_to_visual: !function task.visual
doc_to_text: prompt
doc_to_target: letter
process_results: !function task.result
generation_kwargs:
  max_new_tokens: {_TOKENS}
  temperature: 0
metric_list:
  - metric: accuracy
    aggregation: mean
    higher_is_better: true
"""
_FUNCTIONS = """from lmms_eval.tasks._task_utils.mcq_extract import extract_mcq_answer

def visual(doc):
    return [doc["file"]]

def messages(doc, lmms_eval_specific_kwargs=None):
    content = [{"type": "video", "url": doc["file"]}, {"type": "text", "text": doc["prompt"]}]
    return [{"role": "user", "content": content}]

def result(doc, replies):
    return {"accuracy": float(extract_mcq_answer(replies[0], list("ABCD")) == doc["letter"])}
"""
# As released, its `huggingface` model cannot run SmolVLM2. It loads it without the head that
# writes, and gives the processor empty lists that transformers refuses. This corrects those two,
# and sets the precision, for which it has no setting.
_LAUNCH = """import runpy, transformers
from lmms_eval.models.chat import huggingface

class Loader:
    def from_pretrained(name, torch_dtype, **settings):
        load = transformers.AutoModelForImageTextToText.from_pretrained
        return load(name, dtype="DTYPE", **settings)

def process(self, call=transformers.SmolVLMProcessor.__call__, **inputs):
    return call(self, **{name: value for name, value in inputs.items() if value != []})

huggingface.AutoModel, transformers.SmolVLMProcessor.__call__ = Loader, process
runpy.run_module("lmms_eval", run_name="__main__")
"""


def _write_clip(source: Path, path: Path, frames: int) -> None:
    """Keep a few frames, without loss and over the same time, so that both tools take them all."""
    times = scan_video(source)
    pixels = read_frames(source, sample_clips(len(times) - 1, frames).frames[:, 0].tolist())
    rate = Fraction(frames, max(round(times[-1]), 1))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", rate=rate)
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width, stream.pix_fmt = *pixels.shape[1:3], "rgb24"
        for frame in pixels:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def _write_task(records: list[Record], videos: Path, frames: int, out: Path) -> Path:
    finder, rows = VideoFinder(videos), []
    for number, (video, places) in enumerate(rows_by_video(records).items()):
        if (source := finder.find(video)) is None:
            raise UserError(f"{video} is not in {videos}.")
        _write_clip(source, clip := out / f"clip{number}.mov", frames)
        for record in (records[place] for place in places):
            options, question = record.options or (), record.question
            prompt = prompts.fill(prompts.BY_LETTER, question[:1].upper() + question[1:], options)
            row = {"id": record.id, "video": clip.name, "question": question, "options": options}
            letter = prompts.reply_for(options, record.answer_index or 0)
            more = {"answer": record.answer, "file": str(clip), "prompt": prompt, "letter": letter}
            rows.append(row | more)
    (ann := out / "parity.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    (out / "parity.yaml").write_text(_TASK.replace("QUESTIONS", json.dumps(str(ann))))
    (out / "task.py").write_text(_FUNCTIONS)
    return ann


def _timed(command: list[str | Path], out: Path) -> tuple[float, bytes]:
    start, environment = now(), os.environ | {"MMVQA_CACHE": str(out / "cache")}
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment)
    return now() - start, done.stdout


def measure(
    name: str, peer: Path, ann: Path, videos: Path, count: int, each: int, frames: int, out: Path
) -> Figures:
    """Time both commands from their launch, on ``each`` question of the first ``count`` videos."""
    records = read_annotations(ann)
    places = [rows[:each] for rows in rows_by_video(records).values()][:count]
    if (out := out.absolute()).exists():
        raise UserError(f"{out} exists, and its stored answers would spoil the timing.")
    out.mkdir(parents=True)
    ann = _write_task([records[row] for rows in places for row in rows], videos, frames, out)
    mmvqa: list[str | Path] = [sys.executable, "-m", "mmvqa"]
    dtype = best_dtype(torch.device("cpu"))
    flags = f"--frames {frames} --dtype {dtype} --max-new-tokens {_TOKENS} --device cpu".split()
    ours, _ = _timed([*mmvqa, "eval", name, "--ann", ann, "--out", out / "ours", *flags], out)
    model = f"pretrained={name},device=cpu,device_map=cpu"
    flags = ["--model", "huggingface", "--model_args", model, "--tasks", "parity", "--log_samples"]
    paths = ["--include_path", str(out), "--output_path", str(out / "theirs")]
    theirs, _ = _timed([peer, "-c", _LAUNCH.replace("DTYPE", dtype), *flags, *paths], out)
    shutil.rmtree(out / "cache", ignore_errors=True)

    (log,), (summary,) = (list(out.glob(f"theirs/*/*{end}")) for end in (".jsonl", "results.json"))
    (cell,) = json.loads((out / "ours" / "results.json").read_text())["cells"]
    logged = {row["doc_id"]: row for row in map(json.loads, log.read_text().splitlines())}
    dumped, same = list(map(json.loads, Path(cell["dump"]).read_text().splitlines())), 0
    for place, row in enumerate(dumped):
        reply = logged[place]["filtered_resps"]
        reply = (reply if isinstance(reply, str) else reply[0]).strip()
        same += reply == row["reply"]
        if reply != row["reply"]:
            print(f"{row['id']}: {reply!r} against our {row['reply']!r}, of {row['top']}")
    scores = json.loads(_timed([*mmvqa, "score", log, "--ann", ann, "--json"], out)[1])
    own = json.loads(summary.read_text())["results"]["parity"]["accuracy,none"]
    return {
        f"questions, in {dtype}": len(dumped),
        "same replies": same,
        "lmms-eval's accuracy": 100 * own,
        "mmvqa score, of its log": scores["accuracy"],
        "our accuracy": cell["metrics"]["accuracy"],
        "lmms-eval, s": theirs,
        "mmvqa eval, s": ours,
        "speed-up": theirs / ours,
    }
