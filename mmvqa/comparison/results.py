"""The content of ``results.json``, from each cell's predictions."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import combinations
from pathlib import Path
from typing import Any

from mmvqa import __version__
from mmvqa.comparison.questions import Questions
from mmvqa.evaluation.intervals import full_scores
from mmvqa.evaluation.scoring import score_notes
from mmvqa.io.cache.store import digest
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import record_line

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Scored:
    """A cell of the table. ``right`` has a number for each question that was asked."""

    entry: dict[str, Any]
    right: list[float]

    @classmethod
    def of(
        cls,
        model: str,
        questions: Questions,
        predictions: Mapping[str, Prediction],
        settings: Mapping[str, Any],
        dump: Path,
    ) -> "Scored":
        records, right = questions.asked, questions.right(predictions)
        entry: dict[str, Any] = {
            "model": model,
            "benchmark": questions.name,
            "score": asdict(questions.estimate(right)),
            "metrics": full_scores(records, predictions),
            "settings": dict(settings),
            "dump": str(dump.absolute()),
        }
        # A log may be of some tasks alone. Its figure over all of them then says little.
        tried = {record.task for record in records if record.id in predictions}
        has_answers = "accuracy" in entry["metrics"]
        tasks = [task for task in questions.tasks if task in tried and has_answers]
        entry["tasks"] = {task: asdict(questions.by_task(right, task)) for task in tasks}
        entry["complete"] = has_answers and tasks == questions.tasks
        for note in score_notes(records, predictions):
            warnings.warn(f"{model} on {questions.name}: {note}", stacklevel=2)
        return cls(entry, right)


def _benchmark(questions: Questions, cells: Sequence[Scored]) -> dict[str, Any]:
    differences = [
        {"first": first.entry["model"], "second": second.entry["model"]}
        | asdict(questions.difference(first.right, second.right))
        for first, second in combinations([c for c in cells if c.entry["complete"]], 2)
    ]
    return {
        "name": questions.name,
        "annotations": str(questions.path.absolute()),
        "videos": str(questions.videos.absolute()),
        "recognised_as": questions.file.benchmark.name,
        "hash": digest([record_line(replace(r, source=None)) for r in questions.asked]),
        "metric": questions.metric,
        "tasks": questions.tasks,
        "missing_tasks": questions.file.missing_tasks,
        "questions": len(questions.asked),
        "all_questions": len(questions.file.records),
        "baselines": {name: asdict(found) for name, found in questions.baselines().items()},
        "differences": differences,
    }


def _warn_if_unequal(cells: Sequence[Scored]) -> None:
    settings = [cell.entry["settings"] for cell in cells]
    if len({(s["frames"], s["fps"]) for s in settings if "choice" in s}) > 1:
        warnings.warn("The models saw different numbers of frames. Give --frames.", stacklevel=2)


def results_of(columns: Sequence[Questions], cells: Sequence[Scored], **run: Any) -> dict[str, Any]:
    """``run`` has the settings that all cells share."""
    _warn_if_unequal(cells)
    benchmarks = [
        _benchmark(questions, [c for c in cells if c.entry["benchmark"] == questions.name])
        for questions in columns
    ]
    versions = {"mmvqa": __version__} | {n: version(n) for n in ("torch", "transformers", "av")}
    entries = [cell.entry for cell in cells]
    found = {"format_version": FORMAT_VERSION, "cells": entries, "benchmarks": benchmarks}
    return found | {**run, "versions": versions}
