"""Auditing a dataset and any models for shortcuts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mmvqa import __version__
from mmvqa.audit.data.copies import find_copies
from mmvqa.audit.data.scene_features import SceneSource, read_corpora
from mmvqa.audit.data.splits import AuditData, from_dataset, from_files
from mmvqa.audit.measures.result import measure_all
from mmvqa.audit.next_steps.advice import with_next_steps
from mmvqa.audit.next_steps.files import Files
from mmvqa.audit.next_steps.question_sets import QuestionSets
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.probing.logs import logged_answers, read_log
from mmvqa.audit.probing.models import (
    Given,
    PredictionsFile,
    Subject,
    describe,
    files_of,
    load_all,
    name_all,
    reads_videos,
)
from mmvqa.audit.probing.schedule import Asked, ask_all
from mmvqa.audit.report.comparisons import ranking
from mmvqa.audit.report.findings import Finding, find, summarize
from mmvqa.audit.report.frames import collect_frames
from mmvqa.audit.report.page import write_report
from mmvqa.audit.report.phrases import many
from mmvqa.audit.settings import FIGURES, HARD, REPORT, Settings
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.checkpoints.training_videos import overlap_note
from mmvqa.errors import UserError
from mmvqa.inference.store import REPLIES
from mmvqa.io.annotations.folder import home_of
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.files import atomic_write, make_folder, refuse_overwriting, write_json
from mmvqa.io.records import Record, record_line
from mmvqa.registry import building

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    """The audit in a sentence, its findings, and what it had to do without."""

    summary: str
    findings: list[Finding]
    notes: list[str]
    has_failures: bool = False


def _read_data(subjects: Sequence[Subject], settings: Settings) -> AuditData:
    if settings.data_root is not None:
        models = [model for model in subjects if isinstance(model, LoadedModel)]
        return from_dataset(
            models,
            settings.data_root,
            settings.split,
            settings.ann,
            settings.train_ann,
            settings.ann_options,
        )
    logs = [log.path for log in subjects if isinstance(log, PredictionsFile)]
    if (ann := settings.ann or next(iter(logs), None)) is None:
        raise UserError("Give the questions with --ann FILE, or a dataset with --data-root DIR.")
    videos = settings.videos or (home_of(ann) if any(map(reads_videos, subjects)) else None)
    try:
        return from_files(ann, settings.train_ann, videos, settings.ann_options)
    except UserError as error:
        if settings.ann:
            raise
        raise UserError(
            f"Without --ann FILE, the questions and their answers are read from {ann}. {error}"
        ) from error


def _write_hard(path: Path, records: Sequence[Record], ids: set[str]) -> None:
    with atomic_write(path) as file:
        file.writelines(f"{record_line(r)}\n".encode() for r in records if r.id in ids)
    if not ids:  # An annotation file cannot be empty.
        path.unlink()


def _answers(
    subjects: Mapping[str, Subject],
    data: AuditData,
    out: Path,
    settings: Settings,
    scenes: SceneSource,
) -> tuple[dict[str, Answers], Asked]:
    """Return what each model said, and what failed. ``data`` keeps the questions that count."""
    logs = {
        name: read_log(subject.path, data, settings.prediction_options)
        for name, subject in subjects.items()
        if isinstance(subject, PredictionsFile)
    }
    if settings.limit:
        data.sample(settings.limit)
    models = {name: model for name, model in subjects.items() if isinstance(model, LoadedModel)}
    for name, model in models.items():
        data.notes += filter(None, [overlap_note(model.training_videos, data.audited.videos, name)])
    if 0 < len(data.wrappers) < len(subjects):
        data.notes.append(
            "A checkpoint's dataset makes up its own videos. The other models saw the plain ones."
        )
    asked = ask_all(models, data, out / REPLIES, scenes)
    found = asked.answers | {name: logged_answers(name, log, data) for name, log in logs.items()}
    for name, answers in found.items():
        if errors := Counter(answer.error for answer in answers.predictions if answer.error):
            data.notes.append(
                f"{name} gives no whole answer to {many(errors.total(), 'question')}. Those count "
                f"as wrong. The commonest reason: {errors.most_common(1)[0][0]}"
            )
        indices = [p.prediction_index or 0 for p in answers.predictions if not p.error]
        if unparsed := sum(index < 0 for index in indices):
            data.notes.append(
                f"{name} names no option, or two, for {many(unparsed, 'question')}. Those count "
                "as wrong."
            )
    return {name: found[name] for name in subjects}, asked


def _weights(model: LoadedModel) -> tuple[Any, ...]:
    """Return what stays the same when a model is repaired, and so asked in another way."""
    if model.checkpoint:
        return (fingerprint(Path(model.checkpoint)),)
    described, reader = (
        model.reader.describe() if model.reader else {},
        model.config["model"].get("reader") or {},
    )
    return (
        type(model.reader),
        described.get("path") or reader.get("name"),
        described.get("endpoint"),
    )


def _repairs(subjects: Mapping[str, Subject]) -> dict[str, str]:
    """Return, for each repaired model, the name of the same model without its repairs."""
    models = {name: model for name, model in subjects.items() if isinstance(model, LoadedModel)}
    repaired = [name for name, model in models.items() if model.describe()["kind"] == "repaired"]
    others = [name for name in reversed(models) if repaired and name not in repaired]
    plain = {_weights(models[name]): name for name in others}
    return {name: before for name in repaired if (before := plain.get(_weights(models[name])))}


def audit(
    given: Sequence[Given], out: Path, settings: Settings, names: Sequence[str] | None = None
) -> Outcome:
    """Audit the data and any models, and write the report, its figures and the hard questions.

    ``names`` are what to call the models. By default, their methods, names or folders.
    """
    loaded = load_all(given, settings.features, settings.options, names)
    subjects = dict(zip(names or name_all(loaded), loaded, strict=True))
    models = [model for model in loaded if isinstance(model, LoadedModel)]
    with building():
        data = _read_data(loaded, settings)
        inputs = [*data.inputs, *(file for subject in loaded for file in files_of(subject))]
        refuse_overwriting(
            [out / name for name in (FIGURES, REPORT, HARD, REPLIES)], inputs, "--out"
        )
        make_folder(out, "Choose another --out.")
        scene_source, whole = SceneSource(models, settings.scenes, data), data.audited
        answers, asked = _answers(subjects, data, out, settings, scene_source)
        source, scenes_by = scene_source.chosen(asked.index)
        copies = find_copies(data, whole.records)
        corpus, scenes = read_corpora(source, data)
    training, records = data.training, data.audited.records
    known = training.records if training else None
    figures = measure_all(corpus, known, scenes, answers, copies, _repairs(subjects))

    videos = (training.videos if training else {}) | data.audited.videos
    found = {video: path for video, path in videos.items() if path is not None}
    with building():
        sets, files = (
            QuestionSets(data, whole, figures, settings, out),
            Files(out, data.folder, inputs),
        )
        findings = with_next_steps(find(figures), subjects, answers, sets, files)
    # A wrapper makes up its own videos, so a file does not show what the model saw.
    features = {**scenes.features, **corpus.features}
    frames = collect_frames(figures, findings, found, features, gallery=not data.wrappers)
    summary = " ".join(filter(None, [summarize(findings), ranking(figures)]))
    notes = data.notes + frames.notes
    if failures := asked.failures:
        total = len(whole.records)
        summary += f" Some requests failed; {len(records):,} of {total:,} questions are audited."
    sources = {name: describe(subject) for name, subject in subjects.items()}
    document = {
        "format_version": FORMAT_VERSION,
        "mmvqa": __version__,
        "data_root": str(root) if (root := settings.data_root or settings.videos) else None,
        "split": data.label,
        "checkpoints": {name: found for name, found in sources.items() if "method" in found},
        "sources": sources,
        "scenes_by": scenes_by,
        "failures": failures,
        "hard_questions": len(figures.hard),
        "summary": summary,
        "findings": list(map(asdict, findings)),
        "notes": notes,
    } | asdict(figures)
    for key in ("hard", "misleading", "untimed", "examples"):  # They are in files and findings.
        del document[key]
    _write_hard(out / HARD, records, set(figures.hard))
    write_json(out / FIGURES, document, allow_nan=False)
    write_report(out / REPORT, document, frames)
    has_errors = any(p.error for found in answers.values() for p in found.predictions)
    return Outcome(summary, findings, notes, bool(failures) or has_errors)
