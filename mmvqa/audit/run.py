"""Auditing checkpoints for shortcuts."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from mmengine import Config
from mmengine.registry import DefaultScope

from mmvqa import __version__
from mmvqa.audit.data import (
    Split,
    audit_config,
    build_dataset,
    choose_split,
    default_split,
    read_scene_features,
    read_split,
    sample_videos,
)
from mmvqa.audit.findings import Finding, find, summarize
from mmvqa.audit.probes import Answers, probe
from mmvqa.audit.report import write_report
from mmvqa.audit.report_frames import collect_frames
from mmvqa.audit.result import Corpus, measure_all
from mmvqa.checkpoints.loading import restore
from mmvqa.config.prepare import prepare_config
from mmvqa.errors import UserError
from mmvqa.io.files import atomic_write
from mmvqa.messages import listing, printable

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


def _configs(
    checkpoints: Sequence[Path], data_root: Path, features: Sequence[Path]
) -> list[Config]:
    """Load every checkpoint once, so that a bad one stops the audit before it starts."""
    saved = [restore(path, "cpu").config for path in checkpoints]
    takes_files = [bool((own["features"] or {}).get("files")) for own in saved]
    if not any(takes_files):
        takes_files = [own["features"] is not None for own in saved]
    if features and not any(takes_files):
        raise UserError(f"{checkpoints[0]} was trained on pixels, so it cannot take --features.")
    return [
        audit_config(own, data_root, features if takes else ())
        for own, takes in zip(saved, takes_files, strict=True)
    ]


def _same_questions(configs: Sequence[Config], checkpoints: Sequence[Path]) -> Split:
    first, wrapper = read_split(configs[0]), configs[0].test_dataloader.dataset.type
    if unanswered := [record.id for record in first.records if record.answer is None]:
        raise UserError(
            f"An audit needs answers, and these questions have none:\n{listing(unanswered, 5)}\n"
            "Choose other questions with --split NAME or --ann FILE."
        )
    for cfg, path in zip(configs[1:], checkpoints[1:], strict=True):
        if cfg.test_dataloader.dataset.type != wrapper or read_split(cfg) != first:
            raise UserError(
                f"{path} and {checkpoints[0]} were trained on different datasets, so they would "
                "not answer the same questions. Audit them one at a time."
            )
    return first


def _ask(cfg: Config, checkpoint: Path, name: str) -> Answers:
    prepared = prepare_config(cfg, splits=("test",), checkpoint=checkpoint)
    dataset = build_dataset(prepared.test_dataloader.dataset)
    return probe(restore(checkpoint).model, dataset, name)


def _training(cfg: Config, audited: Split, notes: list[str]) -> Split | None:
    try:
        training = read_split(cfg)
        if all(record.answer is not None for record in training.records):
            if seen := {r.video for r in training.records} & {r.video for r in audited.records}:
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


def _scene_cues(cfg: Config, training: Split | None, audited: Corpus, notes: list[str]) -> Corpus:
    """Return the videos to find scenes among: training ones, if most of them can be read."""
    if training is not None:
        kept, like = sample_videos(training.records), next(iter(audited.features.values()))
        records = [record for record in training.records if record.video in kept]
        found = read_scene_features(cfg, Split(records, training.files)).items()
        looks = {v: look for v, look in found if look.features.shape == like.features.shape}
        enough = 2 * len(looks) >= len(kept)
        if len(looks) < len(kept):
            notes.append(
                f"{len(kept) - len(looks):,} of {len(kept):,} training videos could not be read, "
                f"so scenes were found among the {'others' if enough else 'audited videos'}."
            )
        if enough:
            return Corpus(records, looks)
    kept = sample_videos(audited.records)
    return Corpus(audited.records, {v: look for v, look in audited.features.items() if v in kept})


def audit(
    checkpoints: Sequence[Path],
    data_root: Path,
    out: Path,
    *,
    features: Sequence[Path] = (),
    split: str | None = None,
    ann: Path | None = None,
    names: Sequence[str] | None = None,
) -> Outcome:
    """Audit checkpoints on one split, and write ``report.html`` and ``audit.json`` to ``out``.

    Args:
        checkpoints: Of any methods, all trained on one dataset.
        data_root: That dataset's folder.
        out: The folder to write to.
        features: Precomputed features, in place of the files that training read.
        split: The split to audit. By default ``test``, or ``val`` if there is none.
        ann: An annotation file to audit, instead of the split's.
        names: What to call the checkpoints. By default, their methods or their folders.
    """
    checkpoints = list({path.resolve(): path for path in checkpoints}.values())
    notes: list[str] = []
    with DefaultScope.overwrite_default_scope("mmvqa"):
        configs = _configs(checkpoints, data_root, features)
        if split is None and ann is None and (split := default_split(configs[0])) == "val":
            notes.append(
                "There is no test split, so this audits the validation split. Figures are "
                "optimistic for a checkpoint that was chosen on it."
            )
        for_training = choose_split(configs[0], "train")
        configs = [choose_split(cfg, split, ann) for cfg in configs]
        audited = _same_questions(configs, checkpoints)
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot make {out}: {error.strerror}. Choose another --out."
            ) from error
        methods = [cfg.model.type.removeprefix("mmvqa.") for cfg in configs]
        names = names or model_names(checkpoints, methods)
        runs = zip(configs, checkpoints, names, strict=True)
        answers = {name: _ask(cfg, path, name) for cfg, path, name in runs}
        training = _training(for_training, audited, notes)
        corpus = Corpus(audited.records, read_scene_features(configs[0], audited))
        scene_corpus = _scene_cues(configs[0], training, corpus, notes)
    figures = measure_all(corpus, training.records if training else None, scene_corpus, answers)
    if figures.videos == 1:
        notes.append("There is only one video, so none could be swapped in.")

    files = (training.files if training else {}) | audited.files
    # A wrapper makes up its own videos, so a file does not show what the model saw.
    wrapped = "dataset" in configs[0].test_dataloader.dataset
    frames = collect_frames(figures, files, scene_corpus.features, gallery=not wrapped)
    notes += frames.notes
    findings = find(figures)
    outcome = Outcome(summarize(findings), findings, notes)
    heading = {
        "format_version": FORMAT_VERSION,
        "mmvqa": __version__,
        "data_root": str(data_root),
        "split": str(ann or split),
        "checkpoints": {
            name: {"path": str(path), "method": method}
            for name, path, method in zip(names, checkpoints, methods, strict=True)
        },
    }
    document = heading | asdict(outcome) | asdict(figures)
    with atomic_write(out / "audit.json") as file:
        file.write(json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")
    write_report(out / "report.html", document, frames)
    return outcome
