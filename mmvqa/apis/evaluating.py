"""Several models on several benchmarks: ``test`` for each cell, and then ``score``."""

import gc
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine import Config, dist

from mmvqa.apis.runs import test
from mmvqa.audit.probing.models import model_names
from mmvqa.comparison.cells import Cell, check_cells, file_name
from mmvqa.comparison.logs import Log, by_model, place_log
from mmvqa.comparison.models import Source, read_models
from mmvqa.comparison.questions import Questions, usual_name
from mmvqa.comparison.results import Scored, results_of
from mmvqa.comparison.tables import FILES, write_results
from mmvqa.config.model_options import Endpoint, ModelOptions
from mmvqa.engine.ranks import start_patient_group
from mmvqa.errors import UserError
from mmvqa.io.annotations.reader import files_read
from mmvqa.io.cache.store import digest
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.files import make_folder, refuse_overwriting
from mmvqa.io.prediction_files import read_predictions
from mmvqa.io.prediction_files.opening import PredictionSettings
from mmvqa.io.predictions import dump_row, write_dump
from mmvqa.launch.slurm import join_slurm_job

Paths = str | Path | Sequence[str | Path]


def _paths(given: Paths | None) -> list[Path]:
    return list(map(Path, [given] if isinstance(given, str | os.PathLike) else given or ()))


def _read_benchmarks(
    ann: Sequence[Path], videos: Sequence[Path], limit: int | None, how: Mapping[str, Any]
) -> list[Questions]:
    if not ann or len({path.resolve() for path in ann}) < len(ann):
        raise UserError("Give --ann one or more benchmarks, and each only once.")
    if len(videos) not in (0, 1, len(ann)):
        raise UserError(f"Give --videos one folder, or one for each of the {len(ann)} benchmarks.")
    if limit is not None and limit < 1:
        raise UserError(f"--limit must be at least 1, not {limit}.")
    folders: list[Path | None] = [*videos] or [None]
    folders *= len(ann) // len(folders)
    parts = zip(model_names(ann, [*map(usual_name, ann)]), ann, folders, strict=True)
    return [Questions.read(name, path, folder, limit, how) for name, path, folder in parts]


def _score_logs(
    name: str, logs: Sequence[Log], questions: Questions, how: PredictionSettings, out: Path
) -> Scored:
    paths = [log.path for log in logs]
    found = read_predictions(paths, questions.file.records, questions.file.has_ids, how)
    for id_ in {r.id for r in questions.file.records} - {r.id for r in questions.asked}:
        found.pop(id_, None)
    folder = f"logs-{digest([name, questions.name])[:8]}"
    dump = out / "cells" / folder / f"{file_name(name)}_{file_name(questions.name)}.jsonl"
    refuse_overwriting([dump], paths, "--out")
    write_dump(dump, (dump_row(found[r.id], r) for r in questions.asked if r.id in found))
    settings = {"logs": {str(path.absolute()): fingerprint(path) for path in paths}}
    return Scored.of(name, questions, found, settings, dump)


def _run(cell: Cell, launcher: str) -> Scored | None:
    """Test a model unless that is done. Rank 0 decides, and it alone scores."""
    key = cell.key() if (is_first := dist.is_main_process()) else None
    is_done = [is_first and cell.is_done(key)]
    dist.broadcast_object_list(is_done)
    if not is_done[0]:
        test(cell.config(launcher), cell.entrant.checkpoint, dump=cell.dump)
        gc.collect()  # A runner and its model refer to each other, and the next needs the room.
        torch.cuda.empty_cache()
        if is_first:
            cell.finish(key)
    if not is_first:
        return None
    questions = cell.questions
    found = read_predictions([cell.dump], questions.asked)
    return Scored.of(cell.entrant.name, questions, found, cell.settings(), cell.dump)


@contextmanager
def _noting(notes: list[str]) -> Iterator[None]:
    """Keep each warning for the tables, and show it once, on rank 0."""
    show = warnings.showwarning

    def note(message: Any, category: Any, *more: Any, **rest: Any) -> None:
        if str(message) not in notes:
            notes.extend([str(message)] * (category is UserWarning))
            if dist.is_main_process():
                show(message, category, *more, **rest)

    warnings.showwarning = note
    try:
        yield
    finally:
        warnings.showwarning = show


def compare(
    models: Sequence[Source] | Mapping[str, Source],
    ann: Sequence[Path],
    videos: Sequence[Path],
    predictions: Sequence[Path] | Mapping[str, Paths],
    out: Path,
    options: ModelOptions,
    *,
    limit: int | None,
    features: Sequence[str | Path],
    device: str | None,
    launcher: str,
    ann_options: Mapping[str, Any],
    prediction_options: PredictionSettings,
    command: str | None = None,
) -> dict[str, Any] | None:
    """Do the work of ``evaluate``. Only rank 0 returns the results."""
    if not (models or predictions):
        raise UserError("Give at least one MODEL, or --predictions.")
    join_slurm_job(job := Config({"launcher": launcher}))
    start_patient_group(job.launcher)
    with _noting(notes := list[str]()):
        columns = _read_benchmarks(ann, videos, limit, ann_options)

        def placed(paths: Paths) -> list[Log]:
            distinct = {path.resolve(): path for path in _paths(paths)}.values()
            return [place_log(path, columns, prediction_options) for path in distinct]

        if isinstance(predictions, Mapping):
            logs: Mapping[str, list[Log]] = {n: placed(paths) for n, paths in predictions.items()}
        else:
            logs = by_model(placed(predictions))
        entrants = read_models(models, options, device, features)
        inputs = [file for path in ann for file in files_read(path, ann_options)]
        inputs += [log.path for group in logs.values() for log in group]
        refuse_overwriting(
            [out / name for name in FILES], [*inputs, *(e.source for e in entrants)], "--out"
        )
        make_folder(out, "Choose another --out.")
        cells = [
            Cell(e, questions, dict(ann_options), out) for e in entrants for questions in columns
        ]
        check_cells(cells)
        taken, from_logs = {entrant.name for entrant in entrants}, []
        for name, group in logs.items() if dist.is_main_process() else ():
            for questions in columns:
                if files := [log for log in group if log.questions is questions]:
                    row = f"{name} (log)" if name in taken else name
                    from_logs.append(_score_logs(row, files, questions, prediction_options, out))
        scored = list(filter(None, [_run(cell, job.launcher) for cell in cells]))
        if not dist.is_main_process():
            return None
        how = {name: str(v) if isinstance(v, Path) else v for name, v in ann_options.items()}
        run = {"command": command, "limit": limit, "ann_options": how}
        results = results_of(columns, scored + from_logs, **run) | {"notes": notes}
    write_results(out, results)
    return results


def evaluate(
    models: Source | Sequence[Source] | Mapping[str, Source] = (),
    *,
    ann: Paths,
    videos: Paths | None = None,
    predictions: Paths | Mapping[str, Paths] = (),
    out: str | Path,
    limit: int | None = None,
    features: Sequence[str | Path] = (),
    ann_options: Mapping[str, Any] | None = None,
    device: str | None = None,
    launcher: str = "none",
    **settings: Any,
) -> dict[str, Any] | None:
    """Score every model on every benchmark, and write the table. It asks nothing twice.

    Args:
        models: Whatever ``VideoQAInferencer`` takes: one, a list, or a dict by the names to show.
        ann: The benchmarks: annotation files, or folders of task files.
        videos: The folder of their videos, or one for each. By default each benchmark's own.
        predictions: Other tools' logs, as a list or by the names to show.
        out: The folder for ``results.json``, ``.md``, ``.csv`` and ``.tex``, and the dumps.
        limit: Ask about a random sample of this many videos of each benchmark, or of each task.
        features: Precomputed features, for checkpoints that read them.
        ann_options: Settings for the annotation reader.
        device: As for ``VideoQAInferencer``.
        launcher: ``"pytorch"`` under torchrun, or ``"slurm"`` under srun.
        **settings: How the models are asked, as for ``VideoQAInferencer``: ``evidence``, ``dtype``,
            ``choice``, ``frames``, ``fps``, ``frames_as``, ``subtitles``, ``transcribe``,
            ``prompt``, ``max_new_tokens``, ``endpoint`` and ``decline``. Here the defaults are
            no evidence, letters, and frames as a video.

    Returns:
        The content of ``results.json``. Ranks other than the first return None.
    """
    if settings.get("endpoint") is not None:
        settings["endpoint"] = Endpoint(settings["endpoint"])
    settings.setdefault("evidence", False)
    return compare(
        [models] if callable(models) or isinstance(models, str | Path) else models,
        _paths(ann),
        _paths(videos),
        predictions if isinstance(predictions, Mapping) else _paths(predictions),
        Path(out),
        ModelOptions(**settings),
        limit=limit,
        features=features,
        device=device,
        launcher=launcher,
        ann_options=ann_options or {},
        prediction_options=PredictionSettings(),
    )
