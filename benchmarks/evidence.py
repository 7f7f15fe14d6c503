"""Evidence with no training, on MSVD-QA's clips, each hidden among three others."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from benchmarks.timing import Figures
from mmvqa.checkpoints.loading import load_model
from mmvqa.config.model_options import ModelOptions
from mmvqa.config.splits import SPLITS, read_split
from mmvqa.evaluation.scoring import score
from mmvqa.io import Prediction, Record
from mmvqa.io.video.reading import read_frames, scan_video
from mmvqa.io.video.sampling import sample_clips
from mmvqa.models.pretrained import ZeroShot
from mmvqa.progress import progress
from mmvqa.structures import VQADataSample
from mmvqa.structures.answerer import ModelAnswerer, ModelInput

# Four videos of 5 frames make the default 20. Each counts as 5 seconds.
_FRAMES, _SIDE, _QUESTIONS_PER_SPLICE = 5, 384, 8
_TIMES = [(float(clip), clip + 1.0) for clip in range(4 * _FRAMES)]


def _read(data_root: str) -> tuple[dict[str, list[Record]], dict[str, torch.Tensor]]:
    records: dict[str, list[Record]] = {}
    clips = {}
    for name in SPLITS:
        split = read_split({"type": "mmvqa.MSVDQA", "data_root": data_root, "split": name})
        for video, path in split.videos.items():
            if path is not None:
                records[video] = [record for record in split.records if record.video == video]
                places = sample_clips(len(scan_video(path)) - 1, _FRAMES).frames[:, 0].tolist()
                frames = (
                    Image.fromarray(x).resize((_SIDE, _SIDE)) for x in read_frames(path, places)
                )
                clips[video] = torch.from_numpy(np.stack([*map(np.array, frames)]))[:, None]
    return records, clips


def measure(name: str, data_root: str, seed: int, dtype: str | None) -> Figures:
    """Score the evidence, its control with another video's question, and uniform frames."""
    (records, clips), rng = _read(data_root), np.random.default_rng(seed)
    loaded = load_model(name, options=ModelOptions(dtype=dtype))
    model = ModelAnswerer(loaded.model)
    control = ModelAnswerer(ZeroShot(None, loaded.config["model"].evidence))
    control.model.matcher = loaded.model.matcher
    asked: list[Record] = []
    found: dict[str, list[Prediction]] = {"evidence": [], "uniform": [], "control": []}

    def inputs(
        questions: list[Record], video: torch.Tensor, keep: list[bool] | None = None
    ) -> list[ModelInput]:
        return [
            ModelInput(VQADataSample(record=r, clip_times=_TIMES), video, keep) for r in questions
        ]

    with progress("Answering", sum(map(len, records.values()))) as show:
        for video, video_records in records.items():
            for start in range(0, len(video_records), _QUESTIONS_PER_SPLICE):
                *order, outside = rng.choice([v for v in records if v != video], 4, replace=False)
                order.insert(place := int(rng.integers(4)), video)
                spliced, span = (
                    torch.cat([clips[v] for v in order]),
                    (place * _FRAMES, (place + 1) * _FRAMES),
                )
                part = [
                    replace(r, spans=(span,))
                    for r in video_records[start : start + _QUESTIONS_PER_SPLICE]
                ]
                texts = rng.choice([record.question for record in records[outside]], len(part))
                others = [replace(r, question=str(t)) for r, t in zip(part, texts, strict=True)]
                asked += part
                found["evidence"] += model.answer(inputs(part, spliced))
                found["uniform"] += model.answer(inputs(part, spliced, [True] * len(spliced)))
                found["control"] += control.answer(inputs(others, spliced))
                show(len(asked))
    scores = {
        key: score(asked, {p.id: p for p in predictions}) for key, predictions in found.items()
    }
    return {
        "questions": len(asked),
        "mIoU": scores["evidence"]["miou"],
        "mIoU of the whole video": scores["evidence"]["miou/whole_video"],
        "mIoU of a random span": scores["evidence"]["miou/random_span"],
        "mIoU with another video's question": scores["control"]["miou"],
        "accuracy from the evidence": scores["evidence"]["accuracy"],
        "accuracy from uniform frames": scores["uniform"]["accuracy"],
    }
