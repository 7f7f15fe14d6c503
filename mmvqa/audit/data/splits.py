"""The questions of an audit: from annotation files, or from the dataset that a model names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.checkpoints.validation import validate_part
from mmvqa.config.inputs import dataset_files
from mmvqa.config.splits import Split, changed, choose_split, innermost, open_split, read_split
from mmvqa.errors import UserError
from mmvqa.io.annotations.reader import files_read, read_annotation_file
from mmvqa.io.annotations.split import shuffled_videos
from mmvqa.io.records import Record
from mmvqa.io.video.folders import refuse_wrong_rates
from mmvqa.io.video_finder import VideoFinder, find_mapping
from mmvqa.messages import listing
from mmvqa.registry import DATASETS

# Stands for the dataset of a model that names none: a table of one's own.
_NO_MODEL = LoadedModel(
    "The audit",
    None,
    {"dataset": {"type": "mmvqa.CustomDataset", "split": "test"}, "features": None},
)
_MAX_VIDEOS = 3000
_SHARED_SETTINGS = ("answer_as", "columns", "decimal", "layout", "skip_bad_rows")


@dataclass
class AuditData:
    """The questions to ask, and those to learn shortcuts from.

    Attributes:
        label: The audited split's name or file.
        has_ids: Whether the audited questions' ids are their file's own.
        inputs: The files that were read.
        wrappers: The dataset of each model, by its ``name``, that makes up videos of its own.
        notes: What the audit has to do without.
        folder: Where the videos were looked for, if anywhere.
        saved: The dataset that the questions are a split of, if any.
    """

    audited: Split
    training: Split | None
    label: str
    has_ids: bool
    inputs: list[Any]
    wrappers: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    folder: Path | None = None
    saved: "SavedData | None" = None

    def keep(self, records: Sequence[Record]) -> None:
        """Audit only these of the questions."""
        videos = {record.video: self.audited.videos[record.video] for record in records}
        self.audited = Split(self.audited.name, list(records), videos)

    def sample(self, count: int) -> None:
        """Keep a fixed random sample of whole videos. A larger one holds every smaller one."""
        if count < (total := len(self.audited.videos)):
            kept = set(shuffled_videos(self.audited.videos, 0)[:count])
            self.keep([record for record in self.audited.records if record.video in kept])
            self.notes.append(f"This audits a random {count:,} of the {total:,} videos.")


@dataclass(frozen=True)
class SavedData:
    """A model's splits as its training had them, but under the user's data root.

    ``root`` stands for the root of the ``audited`` split. A split with another keeps its own.
    """

    model: LoadedModel
    root: Path
    audited: str | None
    ann_options: Mapping[str, Any] | None = None

    def dataset(self, split: str | None, ann: Path | None = None) -> dict[str, Any]:
        datasets = {**self.model.config.get("splits", {}), "test": self.model.config["dataset"]}
        root = innermost(datasets.get(self.audited, datasets["test"])).get("data_root")
        for name, dataset in datasets.items():
            if innermost(dataset).get("data_root") == root:
                datasets[name] = changed(dataset, data_root=str(self.root))
        options = self.ann_options if split == self.audited else None
        chosen = changed(choose_split(datasets, split, ann, options), pipeline=[])
        validate_part(chosen, DATASETS, f"splits.{split}", self.model.name)
        folder = None if self.model.feature_files else innermost(chosen).get("video_dir") or "."
        return changed(chosen, video_dir=folder)

    def exists(self) -> bool:
        return open_split(self.dataset(self.audited)).annotation_path().exists()

    def read(self, split: str | None, ann: Path | None = None) -> Split:
        """Read a split. Videos are looked for even if they would only illustrate the report."""
        dataset = self.dataset(split, ann)
        with suppress(UserError):
            if self.model.feature_files:
                return read_split(changed(dataset, video_dir="."))
        return read_split(dataset)

    def has_ids(self, ann: Path | None) -> bool:
        opened = open_split(self.dataset(self.audited, ann))
        with suppress(UserError):  # A dataset may have a format of its own.
            return read_annotation_file(opened.annotation_path(), **opened.ann_options).has_ids
        return True

    def files(self, ann: Path | None) -> Iterator[Path | None]:
        yield from dataset_files(self.dataset(self.audited, ann))
        with suppress(UserError):
            yield from dataset_files(self.dataset("train"))


def sample_videos(records: Sequence[Record]) -> set[str]:
    """Return a fixed random sample of the videos, few enough to compare each with each."""
    videos = list(dict.fromkeys(record.video for record in records))
    return {videos[i] for i in np.random.default_rng(0).permutation(len(videos))[:_MAX_VIDEOS]}


def _require_answers(split: Split, advice: str) -> Split:
    if unanswered := [record.id for record in split.records if record.answer is None]:
        raise UserError(
            f"An audit needs answers, and these questions have none:\n{listing(unanswered, 5)}\n"
            f"{advice}"
        )
    return split


def _read_file(path: Path, folder: Path | None, settings: Mapping[str, Any]) -> tuple[Split, bool]:
    """Return a file's questions and their videos, and whether the file gave them their ids."""
    file = read_annotation_file(path, **settings).checked()
    videos: dict[str, Path | None] = dict.fromkeys(record.video for record in file.records)
    if folder is not None:
        finder = VideoFinder(folder, find_mapping(path, path.parent, folder, folder.parent))
        videos = {video: finder.find(video) for video in videos}
        refuse_wrong_rates(file.records, videos)
    return Split(path.name, file.records, videos), file.has_ids


def shared_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the reader's settings that also suit a training file."""
    return {name: settings[name] for name in _SHARED_SETTINGS if name in settings}


def _read_training(path: Path, folder: Path | None, settings: Mapping[str, Any]) -> Split:
    shared = shared_settings(settings)
    return _require_answers(_read_file(path, folder, shared)[0], "Choose another --train-ann.")


def _note_training(data: AuditData, lacking: str) -> AuditData:
    if data.training is None:
        data.notes.append(
            f"{lacking} Shortcuts were looked for in the audited questions themselves, and the "
            "baselines were cross-validated on them."
        )
    elif seen := data.training.videos.keys() & data.audited.videos.keys():
        data.notes.append(
            f"{len(seen):,} of the audited videos are in the training split, so the figures of "
            "models and baselines alike are optimistic."
        )
    return data


def from_files(
    ann: Path, train_ann: Path | None, videos: Path | None, settings: Mapping[str, Any]
) -> AuditData:
    """Read annotation files, and look for their videos in a folder if there is one."""
    audited, has_ids = _read_file(ann, videos, settings)
    _require_answers(audited, "Give a file with answers as --ann FILE.")
    training = _read_training(train_ann, videos, settings) if train_ann else None
    inputs = [*files_read(ann, settings), *(files_read(train_ann, {}) if train_ann else ())]
    data = AuditData(audited, training, str(ann), has_ids, inputs, folder=videos)
    return _note_training(data, "No training questions were given with --train-ann FILE.")


def _same_questions(saved: Sequence[SavedData], ann: Path | None) -> Split:
    first, *others = (
        (data.read(data.audited, ann), data.dataset(data.audited, ann)["type"]) for data in saved
    )
    _require_answers(first[0], "Choose other questions with --split NAME or --ann FILE.")
    for model_data, other in zip(saved[1:], others, strict=True):
        if other != first:
            raise UserError(
                f"{model_data.model.name} and {saved[0].model.name} were trained on different "
                "datasets, so they would not answer the same questions. Audit them one at a time, "
                "or give --ann FILE and --videos DIR in place of --data-root."
            )
    return first[0]


def _saved_training(saved: SavedData, notes: list[str]) -> tuple[Split | None, str]:
    """Return the training split, or why there is none."""
    config = saved.model.config
    if "splits" not in config and innermost(config["dataset"]).get("ann_file"):
        notes.append(
            "The checkpoint records only its test split's file, so the other splits were looked "
            "for under their usual names."
        )
    try:
        training = saved.read("train")
        if all(record.answer is not None for record in training.records):
            return training, ""
        reason = "It lacks answers."
    except UserError as error:
        reason = str(error).partition(" Check --data-root")[0]
    return None, f"The training split could not be read. {reason}"


def from_dataset(
    models: Sequence[LoadedModel],
    root: Path,
    split: str | None,
    ann: Path | None,
    train_ann: Path | None,
    settings: Mapping[str, Any],
) -> AuditData:
    """Read the dataset that the models name, which must be the same for all, from its folder."""
    # A model that was asked for by name has no dataset, and takes that of the others.
    known = [model for model in models if not model.by_name] or [_NO_MODEL]
    by_default, notes = split is None and ann is None, []
    first = SavedData(known[0], root, None)
    if by_default and not first.exists() and replace(first, audited="val").exists():
        split = "val"
    saved = [SavedData(model, root, split, settings) for model in known]
    audited = _same_questions(saved, ann)
    if by_default and (split or audited.name) == "val":
        notes.append(
            "There is no test split, so this audits the validation split. Figures are "
            "optimistic for a checkpoint that was chosen on it."
        )
    inputs: list[Any] = [file for model_data in saved for file in model_data.files(ann)]
    training: Split | None
    if train_ann:
        training, lacking = _read_training(train_ann, root, settings), ""
        inputs += files_read(train_ann, {})
    else:
        training, lacking = _saved_training(saved[0], notes)
    datasets = {model_data.model.name: model_data.dataset(split, ann) for model_data in saved}
    wrappers = {name: dataset for name, dataset in datasets.items() if "dataset" in dataset}
    label = str(ann or split or audited.name)
    has_ids = saved[0].has_ids(ann)
    data = AuditData(audited, training, label, has_ids, inputs, wrappers, notes, root, saved[0])
    return _note_training(data, lacking)
