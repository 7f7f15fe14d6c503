"""Auditing checkpoints for shortcuts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mmvqa import __version__
from mmvqa.audit.data import SavedData, read_scenes, scene_corpus, scene_source
from mmvqa.audit.findings import Finding, find, summarize
from mmvqa.audit.probes import Answers, probe
from mmvqa.audit.report import write_report
from mmvqa.audit.report_frames import collect_frames
from mmvqa.audit.result import Corpus, measure_all
from mmvqa.checkpoints.loading import Source, load_model, refuse_unused_options
from mmvqa.checkpoints.training_videos import overlap_note
from mmvqa.config.inputs import dataset_files
from mmvqa.config.prepare import cache_texts, load_videos, texts_of
from mmvqa.config.splits import Split, build_dataset, changed, innermost
from mmvqa.devices import best_dtype, local_device
from mmvqa.errors import UserError
from mmvqa.inference.answerer import ModelAnswerer
from mmvqa.io.files import make_folder, refuse_overwriting, write_json
from mmvqa.messages import listing, printable
from mmvqa.registry import building

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    """The audit in a sentence, its findings, and what it had to do without."""

    summary: str
    findings: list[Finding]
    notes: list[str]


def model_names(checkpoints: Sequence[Path], methods: Sequence[str]) -> list[str]:
    """Name checkpoints by method or, if two share one, by the parts of their paths that differ."""
    if len(set(methods)) == len(methods):
        return list(methods)
    parts = [path.absolute().parts for path in checkpoints]
    start = next(i for i, column in enumerate(zip(*parts, strict=False)) if len(set(column)) > 1)
    for end in range(start + 1, max(map(len, parts)) + 1):
        names = [printable("/".join(own[start:end]), 1000) for own in parts]
        if len(set(names)) == len(names):
            break
    return names


def _same_questions(saved: Sequence[SavedData], ann: Path | None) -> Split:
    first, *others = (
        (own.read(own.audited, ann), own.dataset(own.audited, ann)["type"]) for own in saved
    )
    if unanswered := [record.id for record in first[0].records if record.answer is None]:
        raise UserError(
            f"An audit needs answers, and these questions have none:\n{listing(unanswered, 5)}\n"
            "Choose other questions with --split NAME or --ann FILE."
        )
    for own, other in zip(saved[1:], others, strict=True):
        if other != first:
            raise UserError(
                f"{own.model.name} and {saved[0].model.name} were trained on different datasets, "
                "so they would not answer the same questions. Audit them one at a time."
            )
    return first[0]


def _inputs(saved: Sequence[SavedData], ann: Path | None) -> Iterator[str | Path | None]:
    for own in saved:
        yield from own.model.files
        yield from dataset_files(own.dataset(own.audited, ann))
        with suppress(UserError):
            yield from dataset_files(own.dataset("train"))


def _ask(saved: SavedData, ann: Path | None, split: Split, name: str) -> Answers:
    model, settings = saved.model.model, saved.model.config["model"]
    model.to(local_device())  # One at a time, since a GPU may not hold them all.
    pipeline, source = saved.model.pipeline()
    load_videos(source, {"test": split})
    cache_texts(settings, texts_of(settings, split.records))
    dataset = build_dataset(changed(saved.dataset(saved.audited, ann), pipeline=[pipeline]))
    answers = probe(ModelAnswerer(model), dataset, name)
    model.to("cpu")
    return answers


def _training(saved: SavedData, audited: Split, notes: list[str]) -> Split | None:
    config = saved.model.config
    if "splits" not in config and innermost(config["dataset"]).get("ann_file"):
        notes.append(
            "The checkpoint records only its test split's file, so the other splits were looked "
            "for under their usual names."
        )
    try:
        training = saved.read("train")
        if all(record.answer is not None for record in training.records):
            if seen := training.videos.keys() & audited.videos.keys():
                notes.append(
                    f"{len(seen):,} of the audited videos are in the training split, so the "
                    "figures of models and baselines alike are optimistic."
                )
            return training
        reason = "It lacks answers."
    except UserError as error:
        reason = str(error).partition(" Check --data-root")[0]
    notes.append(
        "The training split could not be read, so shortcuts were looked for in the audited "
        f"questions themselves, and the baselines were cross-validated on them. {reason}"
    )
    return None


def audit(
    checkpoints: Sequence[Source],
    data_root: Path,
    out: Path,
    *,
    features: Sequence[Path] = (),
    split: str | None = None,
    ann: Path | None = None,
    names: Sequence[str] | None = None,
    evidence: bool | str = True,
    dtype: str | None = None,
    ann_options: Mapping[str, Any] | None = None,
) -> Outcome:
    """Audit checkpoints on one split, and write ``report.html`` and ``audit.json`` to ``out``.

    Args:
        checkpoints: Of any methods, all trained on one dataset; or pretrained models.
        data_root: That dataset's folder.
        out: The folder to write to.
        features: Precomputed features, in place of the files that training read.
        split: The split to audit. By default ``test``, or ``val`` if there is none.
        ann: An annotation file to audit, instead of the split's.
        names: What to call the checkpoints. By default, their methods or their folders.
        evidence: For pretrained models, as in ``load_model``.
        dtype: Likewise.
        ann_options: Settings for reading the audited questions, on top of the dataset's.
    """
    unique = {Path(str(source)).resolve(): source for source in checkpoints}
    dtype_here = dtype or best_dtype(local_device())
    models = [load_model(source, "cpu", evidence, dtype_here) for source in unique.values()]
    refuse_unused_options(models, evidence, dtype)
    # The features are for the models that were trained on files or, if none was, for all.
    readers = [m for m in models if m.feature_files] or [m for m in models if m.config["features"]]
    for model in (readers or models) if features else ():
        model.use_features(features)
    notes = []
    methods = [model.config["model"]["type"].removeprefix("mmvqa.") for model in models]
    usual = [
        Path(m.name).name if m.hub_models else own for m, own in zip(models, methods, strict=True)
    ]
    names = names or model_names([Path(model.name) for model in models], usual)
    # A model that was asked for by name has no dataset, and takes that of one that has.
    known = [model for model in models if not model.by_name] or models
    for model in models:
        if model.by_name:
            model.use_dataset_of(known[0])
    with building():
        by_default = split is None and ann is None
        tested, val = (SavedData(models[0], data_root, name) for name in (None, "val"))
        if by_default and not tested.exists() and val.exists():
            split = "val"
        saved = [SavedData(model, data_root, split, ann_options) for model in models]
        audited = _same_questions(saved, ann)
        outputs = [out / "audit.json", out / "report.html"]
        refuse_overwriting(outputs, _inputs(saved, ann), "--out")
        for name, model in zip(names, models, strict=True):
            if seen := overlap_note(model.training_videos, audited.videos, name):
                notes.append(seen)
        if by_default and (split or audited.name) == "val":
            notes.append(
                "There is no test split, so this audits the validation split. Figures are "
                "optimistic for a checkpoint that was chosen on it."
            )
        make_folder(out, "Choose another --out.")
        answers = {n: _ask(own, ann, audited, n) for n, own in zip(names, saved, strict=True)}
        training, source = _training(saved[0], audited, notes), scene_source(models[0])
        corpus = Corpus(audited.records, read_scenes(source, audited.videos))
        scenes = scene_corpus(source, training, corpus, notes)
    figures = measure_all(corpus, training.records if training else None, scenes, answers)
    if figures.videos == 1:
        notes.append("There is only one video, so none could be swapped in.")

    videos = (training.videos if training else {}) | audited.videos
    found = {video: path for video, path in videos.items() if path is not None}
    # A wrapper makes up its own videos, so a file does not show what the model saw.
    wrapped = "dataset" in models[0].config["dataset"]
    frames = collect_frames(figures, found, scenes.features, gallery=not wrapped)
    notes += frames.notes
    findings = find(figures)
    outcome = Outcome(summarize(findings), findings, notes)
    heading = {
        "format_version": FORMAT_VERSION,
        "mmvqa": __version__,
        "data_root": str(data_root),
        "split": str(ann or split or audited.name),
        "checkpoints": {
            name: {"path": model.name, "method": method}
            | ({"pretrained": model.hub_models} if model.hub_models else {})
            for name, model, method in zip(names, models, methods, strict=True)
        },
    }
    document = heading | asdict(outcome) | asdict(figures)
    write_json(out / "audit.json", document, allow_nan=False)
    write_report(out / "report.html", document, frames)
    return outcome
