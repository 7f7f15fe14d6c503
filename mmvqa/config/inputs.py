"""The files that a run of a config reads, so that none of them is written to."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmengine import Config

from mmvqa.config.checks import flatten
from mmvqa.config.splits import datasets_of, open_split, read_split
from mmvqa.errors import UserError
from mmvqa.io.annotations.reader import files_read
from mmvqa.io.files import refuse_overwriting
from mmvqa.io.video_finder import IMAGE_SUFFIXES, VIDEO_SUFFIXES, find_mapping
from mmvqa.registry import building

_NAMES_A_FILE = re.compile(r"(?:.*\.)?(?:name|files|checkpoint|pretrained\w*|load_from)")


def is_config_source(path: Path, cfg: Config) -> bool:
    """Say whether a file is the config's, or that of a base. mmengine's text names each."""
    lines = [line for line in (cfg.text or "").splitlines() if line.endswith(path.suffix)]
    sources = filter(Path.is_file, (Path(line) for line in lines if len(line) < 1000))
    return path.is_file() and any(map(path.samefile, sources))


def model_files(config: Mapping[str, Any]) -> Iterator[str]:
    """Yield what may be a file or a folder of weights or of features."""
    for key, value in flatten(config):
        if _NAMES_A_FILE.fullmatch(key):
            values = value if isinstance(value, list | tuple) else [value]
            yield from (str(item) for item in values if isinstance(item, str | Path))


def dataset_files(dataset: Mapping[str, Any], videos: bool = False) -> list[Path | None]:
    """Return a split's annotation files and, if asked, its videos, as far as it can be read."""
    files: list[Path | None] = []
    with suppress(UserError), building():
        if (opened := open_split(dataset)).root.is_dir():
            files += files_read(path := opened.annotation_path(), opened.ann_options)
            files += find_mapping(path.parent, opened.root), *opened.root.glob("gsub_*.json")
            files += read_split(dataset).videos.values() if videos else ()
    return files


def protect_inputs(
    cfg: Config,
    outputs: Iterable[str | Path],
    flag: str,
    files: Iterable[Any] = (),
    datasets: Iterable[Mapping[str, Any]] = (),
) -> None:
    """Stop if an output is a file that the config reads, or is among the further inputs."""
    if not (existing := list(filter(Path.is_file, map(Path, outputs)))):
        return
    footage = any(path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES for path in existing)
    inputs = [*files, *model_files(cfg.to_dict())]
    inputs += [path for path in existing if is_config_source(path, cfg)]
    for dataset in (*datasets_of(cfg).values(), *datasets):
        inputs += dataset_files(dataset, footage)
    refuse_overwriting(existing, inputs, flag)
