"""What a split is, for every command.

``train``, ``val`` and ``test`` are the datasets of the config's three dataloaders, with all their
settings. Any other name is a further split of the test dataset. Under a ``SceneShortcutDataset``,
``ood`` and ``val-ood`` are the test and validation splits with the shortcut at chance.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmengine import Config, ConfigDict

from mmvqa.config.toolboxes import full_name
from mmvqa.errors import UserError, explained
from mmvqa.io.records import Record
from mmvqa.messages import quoted

if TYPE_CHECKING:
    from mmvqa.datasets import VideoQADataset

SPLITS = ("train", "val", "test")
_SHIFTED = {"ood": None, "val-ood": "val"}
Settings = Mapping[str, Any]


@dataclass
class Split:
    """Questions, and the file of each of their videos, or None where there is none."""

    name: str
    records: list[Record]
    videos: dict[str, Path | None]


def innermost(dataset: Any) -> Any:
    """Return the config of the dataset inside any wrappers."""
    return innermost(dataset["dataset"]) if "dataset" in dataset else dataset


def changed(dataset: Settings, **changes: Any) -> dict[str, Any]:
    """Return a copy of a dataset's config, with changes to the dataset inside any wrappers."""
    if "dataset" in dataset:
        changes = {"dataset": changed(dataset["dataset"], **changes)}
    return {**dataset, **changes}


def datasets_of(cfg: Config) -> dict[str, ConfigDict]:
    """Return the dataset of each dataloader that is there."""
    return {name: loader.dataset for name in SPLITS if (loader := cfg.get(f"{name}_dataloader"))}


def dataset_configs(cfg: Config) -> Iterator[tuple[str, ConfigDict]]:
    """Yield the same, from inside any wrappers."""
    return ((name, innermost(dataset)) for name, dataset in datasets_of(cfg).items())


def _sheet(dataset: Settings) -> str | None:
    return (innermost(dataset).get("ann_options") or {}).get("sheet")


def cut_by_sheet(datasets: Mapping[str, Settings]) -> None:
    """Have a ``CustomDataset`` cut each sheet only among the splits that name it."""
    from mmvqa.datasets.custom import FRACTIONS

    sheets = {name: sheet for name, dataset in datasets.items() if (sheet := _sheet(dataset))}
    for name, sheet in sheets.items():
        dataset = innermost(datasets[name])
        if full_name(dataset) != "mmvqa.CustomDataset" or dataset.get("ann_file"):
            continue
        if len(set(sheets.values())) > 1 or (len(sheets) == 1 and sheet.lower() == name):
            shares = (dataset.get("fractions") or FRACTIONS).items()
            dataset["fractions"] = {k: share * (sheets.get(k) == sheet) for k, share in shares}
        elif len(sheets) == 1:
            warnings.warn(
                f"Only the {name} split names a sheet, so it may be cut from {quoted(sheet)} as "
                "from a single table. To read the sheet whole, give its workbook with --ann.",
                stacklevel=2,
            )


def _for_testing(dataset: Settings, tested: Settings) -> dict[str, Any]:
    """Return a split's dataset with the test's pipeline, inside the test's wrappers."""
    if "dataset" not in tested:
        return {**innermost(dataset), "pipeline": tested.get("pipeline", ())}
    alike = full_name(dataset) == full_name(tested)
    inner = _for_testing(dataset["dataset"] if alike else dataset, tested["dataset"])
    return {**tested, **(dataset if alike else {}), "dataset": inner}


def choose_split(
    datasets: Mapping[str, Settings],
    split: str | None,
    ann: str | Path | None = None,
    ann_options: Settings | None = None,
) -> dict[str, Any]:
    """Return the dataset that tests on a split, or on an annotation file read as that split's."""
    shortcut = full_name(datasets["test"]) == "mmvqa.SceneShortcutDataset"
    if shortcut and split in _SHIFTED:
        return choose_split(datasets, _SHIFTED[split], ann, ann_options) | {"ood": True}
    if ann is None:
        cut_by_sheet(datasets)
    chosen = tested = dict(datasets["test"])
    by_split_name = {innermost(dataset).get("split"): dataset for dataset in datasets.values()}
    if split == "test":
        chosen = changed(tested, split=split)
    elif split is not None and (configured := datasets.get(split) or by_split_name.get(split)):
        chosen = _for_testing(configured, tested)
    elif split is not None:
        chosen = changed(tested, split=split, ann_file=None, indices=None, video_range=None)
        paths = (open_split(dataset).annotation_path() for dataset in (chosen, tested))
        if ann is None and (sheet := _sheet(tested)) and len(set(paths)) == 1:
            raise UserError(
                f"No dataloader reads the {split} split, and the test dataset's sheet is "
                f"{quoted(sheet)}. Give its questions with --ann FILE."
            )
    if ann is not None:
        chosen = changed(chosen, ann_file=str(Path(ann).absolute()), indices=None)
    if ann_options:
        configured = innermost(chosen).get("ann_options") or {}
        columns = {**configured.get("columns", {}), **ann_options.get("columns", {})}
        chosen = changed(chosen, ann_options={**configured, **ann_options, "columns": columns})
    return chosen


def build_dataset(dataset: Settings) -> Any:
    from mmvqa.registry import DATASETS  # A config loads without torch.

    with explained("The dataset"):
        return DATASETS.build(dict(dataset))


def open_split(dataset: Settings) -> "VideoQADataset":
    """Return the dataset inside any wrappers, with no pipeline and nothing read yet."""
    bare = {"pipeline": [], "lazy_init": True, "serialize_data": False}
    return build_dataset({**innermost(dataset), **bare})


def read_split(dataset: Settings) -> Split:
    opened = open_split(dataset)
    opened.full_init()
    files = {item["record"].video: item["filename"] for item in opened.data_list}
    videos = {video: Path(file) if file else None for video, file in files.items()}
    records = [item["record"] for item in opened.data_list]
    return Split(innermost(dataset).get("split", "train"), records, videos)
