"""Published features that name a benchmark's videos by another column than its video files do."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmvqa.config.splits import Split
from mmvqa.config.toolboxes import full_name
from mmvqa.io.feature_files import FeatureFiles

_OTHER_COLUMNS = {"mmvqa.TGIFQA": "key"}  # HCRN's files


def name_videos_as_in(
    files: str | Sequence[str], datasets: Mapping[str, Any], read: Mapping[str, Split]
) -> bool:
    """Switch the datasets to that column, if the files have none of the videos. Say if it did."""
    columns = {_OTHER_COLUMNS.get(full_name(dataset)) for dataset in datasets.values()}
    options = [dataset.get("ann_options") or {} for dataset in datasets.values()]
    if (
        len(columns) != 1
        or None in columns
        or any("video" in o.get("columns", ()) for o in options)
    ):
        return False
    features, column = FeatureFiles([files] if isinstance(files, str) else files), columns.pop()
    if any(video in features for split in read.values() for video in split.videos):
        return False
    for dataset, settings in zip(datasets.values(), options, strict=True):
        renamed = {**settings.get("columns", {}), "video": column}
        dataset["ann_options"] = {**settings, "columns": renamed}
    return True
