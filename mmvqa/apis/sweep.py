"""Runs over configs, seeds and option values, and their summary."""

import copy
import csv
import io
import itertools
import json
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine import Config

from mmvqa.apis.runs import test, train
from mmvqa.checkpoints.format import Checkpoint, read_checkpoint
from mmvqa.config.checks import check_values, check_varied
from mmvqa.config.inputs import protect_inputs
from mmvqa.config.loading import apply_options, load_config
from mmvqa.config.splits import dataset_configs
from mmvqa.io.cache.store import digest
from mmvqa.io.files import atomic_write, write_json
from mmvqa.io.tables.writing import as_csv_cell

_NAME_BYTES = 120

Scores = dict[str, dict[str, float]]
"""The metrics of each split."""


@dataclass(frozen=True)
class SweepRow:
    """One config with one set of option values, and each figure's value for every seed."""

    config: str
    options: dict[str, Any]
    figures: dict[str, list[float]]

    @property
    def label(self) -> str:
        return " ".join([self.config, *(f"{key}={value}" for key, value in self.options.items())])

    def mean_and_spread(self, figure: str) -> tuple[float, float | None]:
        """Return the mean over seeds and, with two or more, the sample standard deviation."""
        values = self.figures[figure]
        return statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None


def train_and_test(
    cfg: Config, splits: Sequence[str], label: str
) -> tuple[Scores, Checkpoint | None]:
    """Train under a progress bar, and score the best checkpoint. What is done is not done again.

    Each split's predictions go to ``<split>.jsonl`` in the work dir. The checkpoint is returned
    too, if it had to be read.
    """
    record = Path(cfg.work_dir, "scores.json")
    scores: Scores = json.loads(record.read_bytes()) if record.exists() else {}
    checkpoint = None
    if splits := [split for split in splits if split not in scores]:
        bar = {"type": "mmvqa.TrainingProgressHook", "description": f"Training {label}"}
        hooks = [*cfg.get("custom_hooks", ()), bar]
        cfg.merge_from_dict({"custom_hooks": hooks, "log_level": "WARNING"})
        if record.with_name("last_checkpoint").exists():
            cfg.merge_from_dict({"resume": True, "load_from": None})
        checkpoint = read_checkpoint(train(cfg))
        for split in splits:
            dump = record.with_name(f"{split}.jsonl")
            scores[split] = test(cfg, checkpoint, split=split, dump=dump)
        write_json(record, scores)
    return scores, checkpoint


def _folder_name(key: str, value: Any) -> str:
    """Return ``key=value`` as one short name that is no path, and that a shell leaves alone."""
    plain = str(value).replace(", ", ",").strip("[]()")
    key, text = (re.sub(r"[^\w.,+-]+", "_", part) for part in (key, plain))
    return f"{key}={text}".encode()[:_NAME_BYTES].decode(errors="ignore")


def run_folder(out: Path, name: str, cfg: Config, varied: Mapping[str, Any] | None = None) -> str:
    """Return ``out/name/key=value/.../seed<N>_<hash>``, or wherever that run already is.

    The hash is of all its settings, so that a changed config is never taken as done.
    """
    settings = {key: value for key, value in cfg.to_dict().items() if key != "work_dir"}
    run = f"seed{cfg.randomness.seed}_{digest(settings)[:8]}"
    values = itertools.starmap(_folder_name, (varied or {}).items())
    return str(min((out / name).rglob(run), default=Path(out, name, *values, run)))


def set_everywhere(cfg: Config, options: Mapping[str, Any]) -> None:
    """Apply dotted options. ``dataset.KEY`` stands for that key of every split's dataset."""
    for key, value in options.items():
        if key.startswith("dataset."):
            for _, dataset in dataset_configs(cfg):
                dataset[key.removeprefix("dataset.")] = value
        else:
            apply_options(cfg, {key: value})


def sweep(
    configs: Sequence[str],
    seeds: Sequence[int],
    grid: Mapping[str, Sequence[Any]],
    splits: Sequence[str],
    metrics: Sequence[str],
    out: Path,
    **settings: Any,
) -> list[SweepRow]:
    """Train and score every config × seed × combination of ``grid``'s values.

    ``settings`` are the arguments of ``load_config``.
    """
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    # All configs are read first, so that a mistyped one stops the sweep before it starts.
    plan = [(Path(c).stem, load_config(c, **settings), point) for c in configs for point in points]
    for _, cfg, point in plan:
        check_varied(cfg, point)
        set_everywhere(cfg, point)
        check_values(cfg)
        protect_inputs(cfg, out.glob("results.*"), "--out")
    summaries = [SweepRow(name, point, {}) for name, _, point in plan]
    # Seed by seed, so that the first runs already compare all settings.
    runs = list(itertools.product(seeds, zip(plan, summaries, strict=True)))
    for number, (seed, ((name, base, _), summary)) in enumerate(runs, 1):
        cfg = copy.deepcopy(base)
        set_everywhere(cfg, {"randomness.seed": seed})
        cfg.work_dir = run_folder(out, name, cfg, summary.options)
        scores, _ = train_and_test(
            cfg, splits, f"{number}/{len(runs)}, {summary.label}, seed {seed}"
        )
        for split, metric in itertools.product(splits, metrics):
            if metric in scores[split]:
                summary.figures.setdefault(f"{split} {metric}", []).append(scores[split][metric])
    return summaries


def write_csv(path: Path, summaries: Sequence[SweepRow]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        map(as_csv_cell, ["config", *summaries[0].options, "figure", "mean", "std", "values"])
    )
    for summary in summaries:
        for figure, values in summary.figures.items():
            names = [summary.config, *summary.options.values(), figure]
            seeds = " ".join(f"{value:.4f}" for value in values)
            writer.writerow([*map(as_csv_cell, names), *summary.mean_and_spread(figure), seeds])
    with atomic_write(path) as file:
        file.write(text.getvalue().encode())
