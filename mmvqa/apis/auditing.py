"""The audit, as a function."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmvqa.audit import run
from mmvqa.audit.probing.models import PredictionsFile
from mmvqa.audit.settings import FIGURES, Settings
from mmvqa.config.model_options import FRAMES, Endpoint, ModelOptions
from mmvqa.errors import UserError
from mmvqa.messages import quoted
from mmvqa.models.pretrained.function import Function


def audit(
    models: Mapping[str, str | Path | Function],
    *,
    ann: str | Path,
    videos: str | Path | None = None,
    train_ann: str | Path | None = None,
    out: str | Path,
    predictions: Mapping[str, str | Path] | None = None,
    endpoint: str | None = None,
    frames: int = FRAMES,
    limit: int | None = None,
    scenes: str | None = None,
    ann_options: Mapping[str, Any] | None = None,
    choice: str | None = None,
    prompt: str | None = None,
    max_new_tokens: int | None = None,
    fps: float | None = None,
    subtitles: str | Path | None = None,
    frames_as: str | None = None,
) -> dict[str, Any]:
    """Look for shortcuts in a dataset, and check whether models take them.

    Args:
        models: By the name to report it under: a checkpoint, a ``zeroshot_*`` config, a Hugging
            Face name or folder, or a function ``(frames, question, options) -> str``. Its frames
            are uint8 RGB ``[K, H, W, 3]``, and its options a list or None. There may be no model.
        ann: The annotation file to audit on.
        videos: The folder of its videos. By default the file's, if a model needs them.
        train_ann: The training questions, to learn shortcuts and baselines from.
        out: The folder for ``report.html``, ``audit.json`` and ``hard.jsonl``.
        predictions: Files of predictions, by name, to audit beside the models.
        endpoint: An OpenAI-compatible server. A text in ``models`` is then a name there, unless it
            is a checkpoint or a config.
        frames: How many frames a function or a server gets.
        limit: Audit a random sample of this many videos.
        scenes: The image model to find scenes with, or ``"colors"``, which needs no download.
        ann_options: Settings for the annotation reader.
        choice: As for ``VideoQAInferencer``, for the models that it suits.
        prompt: Likewise.
        max_new_tokens: Likewise.
        fps: Likewise.
        subtitles: Likewise.
        frames_as: Likewise.

    Returns:
        The content of ``audit.json``.
    """
    files = predictions or {}
    for given in (models, files):
        if not (isinstance(given, Mapping) and all(isinstance(n, str) and n for n in given)):
            raise UserError('Give models and predictions by name, as in {"mine": answer}.')
    if both := models.keys() & files.keys():
        raise UserError(f"The name {quoted(min(both))} is of both a model and a file.")
    options = ModelOptions(
        choice=choice,
        prompt=prompt,
        max_new_tokens=max_new_tokens,
        endpoint=Endpoint(endpoint) if endpoint is not None else None,
        fps=fps,
        subtitles=subtitles,
        frames_as=frames_as,
        default_frames=frames,
    )
    subjects = [*models.values(), *(PredictionsFile(Path(file)) for file in files.values())]
    settings = Settings(
        ann=Path(ann),
        videos=None if videos is None else Path(videos),
        train_ann=None if train_ann is None else Path(train_ann),
        limit=limit,
        scenes=scenes,
        options=options,
        ann_options=ann_options or {},
    )
    run.audit(subjects, Path(out), settings, [*models, *files])
    return json.loads(Path(out, FIGURES).read_text())
