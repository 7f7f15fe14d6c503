"""A pretrained model on MSVD-QA's questions, beside a plain transformers loop."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.plain import PlainReader
from benchmarks.timing import Figures, empty_cache, now, race
from mmvqa.apis import VideoQAInferencer
from mmvqa.config.splits import read_split
from mmvqa.io.records import clean_answer
from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.io.video.sampling import sample_clips
from mmvqa.progress import progress

_LONE_ROUNDS = 5

Questions = dict[Path, list[str]]


def _questions(data_root: str, count: int) -> Questions:
    split = read_split({"type": "mmvqa.MSVDQA", "data_root": data_root, "split": "test"})
    files = [(video, path) for video, path in split.videos.items() if path is not None][:count]
    return {path: [r.question for r in split.records if r.video == video] for video, path in files}


def _ours(ask: VideoQAInferencer, video: Path, questions: Sequence[str]) -> tuple[float, list[str]]:
    """Time one call, with nothing remembered from an earlier one."""
    with empty_cache():
        ask.pipeline = ask.loaded.pipeline()[0]
        for part in (ask.model.reader, ask.model.matcher):
            if part is not None:
                part.forget()
        start = now()
        found = ask(video, questions, batch_size=32)["predictions"]
        return now() - start, [row["prediction"] for row in found]


def measure(name: str, data_root: str, videos: int, sample: int, dtype: str | None) -> Figures:
    """Time all questions of the first test videos, and the plain loop on ``sample`` of each's.

    The plain loop costs the same for every question, and decodes a video once, as ours does.
    """
    questions = _questions(data_root, videos)
    ask = VideoQAInferencer(name, evidence=False, dtype=dtype, show_progress=False)
    reader, settings = ask.model.reader, ask.loaded.config["model"]
    plain = PlainReader(name, reader.model.dtype, reader.model.device)
    prompt = getattr(reader, "prompt", "{question}")
    first, about_first = next(iter(questions.items()))

    def decode(video: Path) -> list[np.ndarray]:
        clips = sample_clips(len(scan_video(video)) - 1, settings.num_frames)
        return list(read_frames(video, clips.frames[:, 0].tolist()))

    def plain_answer(frames: list[np.ndarray], question: str) -> str:
        reply = plain.answer(frames, prompt.format(question=reader.as_text(question)))
        return clean_answer(reader.tidy(reply))

    contestants = {
        "plain": lambda number: plain_answer(decode(first), about_first[number % len(about_first)]),
        "ours": lambda number: _ours(ask, first, [about_first[number % len(about_first)]]),
    }
    alone = race(contestants, _LONE_ROUNDS)  # It also warms both up.
    ours = theirs = 0.0
    same = []
    with progress("Timing", len(questions)) as show:
        for done, (video, texts) in enumerate(questions.items(), 1):
            seconds, answers = _ours(ask, video, texts)
            start = now()
            frames = decode(video)
            decoding, each = now() - start, []
            for row in range(0, len(texts), -(-len(texts) // sample)):
                start = now()
                same.append(plain_answer(frames, texts[row]) == answers[row])
                each.append(now() - start)
            ours, theirs = ours + seconds, theirs + decoding + statistics.fmean(each) * len(texts)
            show(done)
    ask = VideoQAInferencer(name, dtype=dtype, show_progress=False)
    _ours(ask, first, about_first[:1])  # A warm-up, as the others have had.
    searching = sum(_ours(ask, video, texts)[0] for video, texts in questions.items())
    total = sum(map(len, questions.values()))
    return {
        "questions": total,
        f"plain loop in {reader.model.dtype}, s/question": theirs / total,
        f"ours in {settings.dtype}, s/question": ours / total,
        "speed-up": theirs / ours,
        "speed-up on a lone question": alone["plain"] / alone["ours"],
        f"same answers, of {len(same)}": sum(same),
        "ours with evidence, s/question": searching / total,
        "speed-up with evidence": theirs / searching,
    }
