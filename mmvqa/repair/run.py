"""Repairing a model: ask it, try the repairs, and write those that help."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmvqa.audit.data.copies import find_copies
from mmvqa.audit.data.splits import from_files
from mmvqa.checkpoints.loading import LoadedModel, Source, load_model
from mmvqa.checkpoints.repair_file import is_repair_file, write_repair_file
from mmvqa.checkpoints.training_videos import overlap_note
from mmvqa.config.model_options import ModelOptions
from mmvqa.config.prepare import cache_texts, load_videos, texts_of
from mmvqa.config.splits import Split
from mmvqa.config.toolboxes import full_name
from mmvqa.errors import UserError
from mmvqa.evaluation.scoring import score_notes
from mmvqa.evaluation.sources import source_of
from mmvqa.inference.questions import check_questions
from mmvqa.io.annotations.folder import home_of
from mmvqa.io.files import make_folder, refuse_overwriting
from mmvqa.io.journal import Journal
from mmvqa.registry import building
from mmvqa.repair.fitting import FOLDS
from mmvqa.repair.search import PREMISE, ROTATIONS, Search, Variant
from mmvqa.repair.trials import Trial

_ASKING_MORE = {"mmvqa.Rotations", "mmvqa.AddLikelihood", "mmvqa.CheckPremise"}


def _read_questions(
    loaded: LoadedModel, ann: Path, videos: Path | None, out: Path, settings: Mapping[str, Any]
) -> Split:
    data = from_files(ann, None, None if loaded.feature_files else videos or home_of(ann), settings)
    inputs = [file for file in (*data.inputs, *loaded.files) if not _is_refitted(file, loaded)]
    refuse_overwriting([out, _store(out)], inputs, "--out")
    make_folder(out.parent, "Choose another --out.")
    check_questions(loaded.reader, data.audited.records)
    copies = find_copies(data, data.audited.records)
    if (count := len(set(map(source_of, data.audited.records)))) < FOLDS:
        raise UserError(
            f"A repair is judged on videos that it was not fitted to, which takes at least "
            f"{FOLDS}. {ann} has {count}{', with its copies counted once' * bool(copies.groups)}."
        )
    load_videos(loaded.pipeline()[1], {"test": data.audited})
    cache_texts(model := loaded.config["model"], texts_of(model, data.audited.records))
    return data.audited


def _is_refitted(file: object, loaded: LoadedModel) -> bool:
    return file == loaded.name and is_repair_file(file)


def _store(out: Path) -> Path:
    return out.with_suffix(".replies.jsonl")


def _cost(before: Variant, after: Variant) -> dict[str, Any] | None:
    """Return what a question takes before and after, or None if nothing more is asked."""
    asking = [_ASKING_MORE & {*map(full_name, v.repairs)} for v in (before, after)]
    if before.trial is after.trial and asking[0] == asking[1]:
        return None
    seconds, answers = zip(*(v.trial.cost(v.repairs) for v in (before, after)), strict=True)
    is_timed = "endpoint" not in before.trial.loaded.describe()
    return {"seconds": list(seconds) if is_timed else None, "answers": list(answers)}


def repair(
    source: Source,
    ann: Path,
    videos: Path | None,
    out: Path,
    options: ModelOptions,
    max_error: float | None = None,
    features: Sequence[str | Path] = (),
    ann_options: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Write the repaired model to ``out``, and return what was tried and what it did."""
    if not is_repair_file(out) or out.is_dir():
        raise UserError(f"--out must be a file whose name ends in .json, and {out} is not.")
    if max_error is not None and not 0 < max_error < 100:
        raise UserError(f"--max-error is a percentage between 0 and 100, and not {max_error:g}.")
    given = load_model(source, device, options)
    options.require(given.options_taken)
    if features:
        given.use_features(features)
    # Whatever was fitted before is fitted anew.
    had = set(map(full_name, given.repairs))
    loaded = given.unrepaired()
    with building():
        split = _read_questions(loaded, ann, videos, out, ann_options or {})
        trial = Trial(loaded, split, journal := Journal(_store(out))).run("Asking as it is")
        usual = [ROTATIONS] * (ROTATIONS["type"] in had)
        search = Search(start := Variant("", trial, usual, trial.answers(usual)), split, journal)
        search.try_even_frames()
        search.try_other_choices()
        search.try_yes_prior()
        search.try_calibration()
        if PREMISE["type"] in had:
            search.try_premise_check()
        threshold = None if max_error is None else search.set_threshold(max_error)
        best, cost = search.best, _cost(start, search.best)
    before, after = (search.bootstrap.rate(search.right(v.answers)) for v in (start, best))
    notes = score_notes(split.records, {answer.id: answer for answer in start.answers})
    notes += filter(None, [overlap_note(loaded.training_videos, split.videos, loaded.name)])
    fitted = {
        "annotations": ann.name,
        "questions": len(split.records),
        "videos": len(split.videos),
        "before": asdict(before),
        "after": asdict(after),
        "gain": asdict(search.gain(best, start)),
        "kept": [step.name for step in search.steps if step.kept],
        "max_error": max_error,
        "threshold": threshold and asdict(threshold),
    }
    final = best.trial.loaded
    model = final.checkpoint or final.config
    write_repair_file(out, model, final.options, final.weights_hash(), best.repairs, fitted)
    steps = list(map(asdict, search.steps))
    return fitted | {"repairs": best.repairs, "steps": steps, "cost": cost, "notes": notes}
