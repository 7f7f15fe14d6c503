"""Pictures of what a pipeline feeds the model."""

from pathlib import Path

import numpy as np
from mmengine import Config
from mmengine.runner import set_random_seed

from mmvqa.config.example import split_as_run, steps_reading
from mmvqa.config.inputs import protect_inputs
from mmvqa.config.prepare import completed
from mmvqa.config.splits import build_dataset, changed, datasets_of
from mmvqa.errors import UserError
from mmvqa.features.extraction import video_source
from mmvqa.io.files import make_folder
from mmvqa.registry import building
from mmvqa.visualization.evidence import clip_frames
from mmvqa.visualization.inputs import draw_input
from mmvqa.visualization.pictures import picture_path, save_picture


def browse(cfg: Config, split: str | None, number: int, seed: int, out: Path) -> list[Path]:
    """Draw ``number`` random questions of a split, each named by its place there."""
    cfg = completed(cfg)
    split = split or ("train" if "train" in datasets_of(cfg) else "test")
    with building():
        settings = split_as_run(cfg, split)
        steps = steps_reading(settings, video_source(cfg.get("features")))
        dataset = build_dataset(changed(settings, pipeline=steps))
    rows = sorted(np.random.default_rng(seed).permutation(len(dataset))[:number].tolist())
    paths = [picture_path(out, row) for row in rows]
    protect_inputs(cfg, paths, "--out", datasets=[settings])
    make_folder(out, "Choose another --out.")
    set_random_seed(seed)
    for row, path in zip(rows, paths, strict=True):
        item, file = dataset[row], dataset.get_data_info(row)["filename"]
        if "data_samples" not in item:
            raise UserError(f"The {split} split's pipeline must end with mmvqa.PackVQAInputs.")
        clips, sample = item["inputs"], item["data_samples"]
        # A wrapper's clips come from several videos, so this one's frames would mislead.
        has_footage = clips.ndim == 2 and file and sample.clip_times and "dataset" not in settings
        footage = clip_frames(file, sample.clip_times) if has_footage else None
        save_picture(draw_input(clips, sample, footage), path)
    return paths
