"""One model on one benchmark: its folder, its config, and whether it is done already."""

import copy
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.hooks import Hook

from mmvqa import __version__
from mmvqa.checkpoints.loading import LoadedModel, config_of
from mmvqa.comparison.models import Entrant
from mmvqa.comparison.questions import Questions, usual_name
from mmvqa.config.model_options import set_prompts
from mmvqa.config.prepare import DERIVED_PARTS, NoSubtitlesError, check_subtitles, read_splits
from mmvqa.config.pretrained import hub_models
from mmvqa.config.splits import Split, innermost
from mmvqa.config.toolboxes import full_name
from mmvqa.engine.ranks import bare_model
from mmvqa.errors import UserError
from mmvqa.inference.store import Footage
from mmvqa.io.cache.store import digest
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.files import file_stamp, files_under, write_json
from mmvqa.messages import listing, printable
from mmvqa.models.pretrained import FunctionReader
from mmvqa.models.pretrained.function import name_of
from mmvqa.models.pretrained.hub import class_of
from mmvqa.models.pretrained.prompts import BY_LETTER
from mmvqa.models.pretrained.reader import reader_of
from mmvqa.progress import progress
from mmvqa.registry import building

_SETTINGS, _DONE = "settings.json", "done.json"


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip(".-")[:50] or "x"


def _folder_name(source: str | Path, *more: object) -> str:
    """It depends on nothing else in the table, so that adding a row or a column moves no other."""
    whole = str(Path(source).resolve() if Path(source).exists() else source)
    return f"{file_name(Path(whole).name)}-{digest([whole, *more])[:8]}"


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda v: name_of(v) if callable(v) else str(v)))


def _settings(cfg: Config, model: Any) -> dict[str, Any]:
    """Return how a model is asked, with the defaults that its config leaves unsaid."""
    found = {
        "frames": cfg.model.get("num_frames") or (cfg.get("features") or {}).get("num_clips"),
        "fps": cfg.model.get("fps"),
        "dtype": cfg.model.get("dtype") if hub_models(cfg.model) else None,
        "evidence": bool(cfg.model.get("evidence")),
    }
    steps = innermost(cfg.test_dataloader.dataset).pipeline
    paths = (step["path"] for step in steps if full_name(step) == "mmvqa.LoadSubtitles")
    found["subtitles"] = next(paths, None)
    if speech := [
        step.get("model") or True for step in steps if full_name(step) == "mmvqa.LoadSpeech"
    ]:
        found["speech"] = speech[0]
    if (reader := reader_of(model)) is not None:
        names = "choice", "prompt", "letter_prompt", "choice_prompt", "max_new_tokens"
        found |= {name: getattr(reader, name) for name in names}
        found["frames_as"] = "video" if getattr(reader, "reads_video", False) else "images"
        found["letter_prompt"] = reader.letter_prompt or (
            BY_LETTER if reader.takes_prompts else None
        )
    # A checkpoint's vocabularies are long, and its hash stands for them.
    parts = {part: value for part, value in cfg.model.items() if part not in DERIVED_PARTS}
    found |= {"repairs": cfg.get("repairs") or [], "model": parts, "pipeline": steps}
    found["features"] = cfg.get("features")
    return _as_json(found)


class _CellHook(Hook):
    """Shows a test's progress, and records its settings."""

    def __init__(self, description: str) -> None:
        self.description, self._bar, self._done = description, ExitStack(), 0

    def before_test(self, runner: Any) -> None:
        total = sum(map(len, runner.test_dataloader.batch_sampler))
        self._show = self._bar.enter_context(progress(self.description, total))

    def after_test_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        self._done += len(kwargs["outputs"])
        self._show(self._done)

    def after_test(self, runner: Any) -> None:
        self._bar.close()
        if runner.rank == 0:
            write_json(Path(runner.work_dir, _SETTINGS), _settings(runner.cfg, bare_model(runner)))


@dataclass
class Cell:
    entrant: Entrant
    questions: Questions
    ann_options: dict[str, Any]
    out: Path
    has_subtitles: bool = True

    @cached_property
    def folder(self) -> Path:
        reader = self.entrant.cfg.model.get("reader") or {}
        # Functions can share a name, as lambdas do.
        is_function = class_of(reader) is FunctionReader
        model = _folder_name(self.entrant.name if is_function else self.entrant.source)
        return self.out / "cells" / model / _folder_name(self.questions.path)

    @property
    def dump(self) -> Path:
        """Its name lets ``--predictions`` tell its model."""
        names = Path(self.entrant.source).name, usual_name(self.questions.path)
        return self.folder / f"{'_'.join(map(file_name, names))}.jsonl"

    def config(self, launcher: str = "none") -> Config:
        """Return what ``test`` takes."""
        cfg, questions = copy.deepcopy(self.entrant.cfg), self.questions
        path, asked = questions.path.absolute(), {record.video for record in questions.asked}
        cfg.test_dataloader.dataset = {
            "type": "mmvqa.VideoQADataset",
            "data_root": str(questions.videos.absolute()),
            "split": "test",
            "ann_file": str(path),
            "ann_options": self.ann_options,
            "exclude_videos": sorted({r.video for r in questions.file.records} - asked),
            "pipeline": innermost(cfg.test_dataloader.dataset).pipeline,
        }
        if not self.has_subtitles:
            dataset = cfg.test_dataloader.dataset
            dataset.pipeline = [
                s for s in dataset.pipeline if full_name(s) != "mmvqa.LoadSubtitles"
            ]
        if self.entrant.repaired is None:  # Repairs are fitted to a model with its prompts.
            benchmark, all_choose = (
                questions.file.benchmark,
                all(r.options for r in questions.asked),
            )
            set_prompts(cfg.model, benchmark.prompt, None if all_choose else benchmark.open_prompt)
        cfg.test_evaluator = {"type": "mmvqa.VQAMetric", "interval": False}
        cfg.work_dir, cfg.launcher, cfg.log_level = str(self.folder), launcher, "WARNING"
        cfg.visualizer = {"type": "Visualizer", "vis_backends": [{"type": "LocalVisBackend"}]}
        hook = {"type": _CellHook, "description": f"{self.entrant.name} on {questions.name}"}
        cfg.custom_hooks = [*(cfg.get("custom_hooks") or ()), hook]
        vars(cfg)["repair_file"] = self.entrant.repaired
        return cfg

    @cached_property
    def _split(self) -> Split:
        with building():
            return read_splits(self.config(), ["test"])["test"]

    def check(self) -> None:
        """Refuse missing videos and bad subtitles, before any model is asked."""
        cfg, videos = self.config(), self._split.videos
        if not (cfg.get("features") or {}).get("files"):
            if missing := [printable(video) for video, file in videos.items() if file is None]:
                raise UserError(
                    f"{len(missing):,} video(s) of {self.questions.name} are not in "
                    f"{self.questions.videos}:\n{listing(missing)}\nGive --videos their folder."
                )
            try:
                check_subtitles(cfg.test_dataloader.dataset.pipeline, self._split)
            except NoSubtitlesError:
                self.has_subtitles = False

    def key(self) -> str | None:
        """Return a name for all that its answers depend on, or None if only the model can tell."""
        config = config_of(self.config())
        kinds = [class_of(part) for part in _parts(config["model"])]
        if FunctionReader in kinds or any(not k.__module__.startswith("mmvqa.") for k in kinds):
            return None
        unloaded = LoadedModel("", None, config, checkpoint=self.entrant.checkpoint)
        features = [file_stamp(f) for path in unloaded.feature_files for f in files_under(path)]
        footage, videos = Footage(config["dataset"]), self._split.videos
        firsts = {(r.video, r.window): r for r in self._split.records}.values()
        with progress(f"Checking {self.questions.name}", len(firsts), transient=True) as show:
            shown = [(show(n), footage(videos[r.video], r))[1] for n, r in enumerate(firsts)]
        asked = [(r.id, r.video, r.question, r.options, r.window) for r in self._split.records]
        weights = list(map(fingerprint, unloaded.weight_files))
        return digest([__version__, _as_json(config), weights, features, shown, asked])

    def is_done(self, key: str | None) -> bool:
        """Say whether its dump is whole, unchanged, and of this model and these questions."""
        try:
            done = json.loads((self.folder / _DONE).read_bytes())
            # Deleting the stored answers is how a user has a server asked again.
            if "choice" in self.settings() and not any(self.folder.glob("replies*.jsonl")):
                return False
            return bool(key) and done == [key, fingerprint(self.dump)]
        except (OSError, UserError, ValueError):
            return False

    def finish(self, key: str | None) -> None:
        """Mark it as done, unless a question got no answer, and so is to be asked again."""
        with self.dump.open("rb") as lines:
            lacks = any(row["error"] and not row["prediction"] for row in map(json.loads, lines))
        write_json(self.folder / _DONE, [None if lacks else key, fingerprint(self.dump)])

    def settings(self) -> dict[str, Any]:
        found = {"source": self.entrant.source}
        if checkpoint := self.entrant.checkpoint:
            found |= {"checkpoint": checkpoint, "checkpoint_hash": fingerprint(Path(checkpoint))}
        return found | json.loads((self.folder / _SETTINGS).read_bytes())


def check_cells(cells: Sequence[Cell]) -> None:
    """Subtitles need only be there for one of the benchmarks."""
    for cell in cells:
        cell.check()
    reading = [cell for cell in cells if "subtitles" in cell.entrant.taken]
    lacking = [cell.questions.name for cell in reading if not cell.has_subtitles]
    if lacking and len(lacking) == len(reading):
        raise NoSubtitlesError("--subtitles")
    for name in dict.fromkeys(lacking):
        warnings.warn(f"{name} has no subtitles, so it is asked without them.", stacklevel=2)


def _parts(settings: Any) -> Sequence[Any]:
    """Return a model's config, and those of the parts that write its answers."""
    return [settings, *filter(None, map(settings.get, ("reader", "backbone")))]
