"""The base class of all datasets."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from mmengine.dataset import BaseDataset, Compose

from mmvqa.errors import UserError, explained
from mmvqa.io.annotations import read_annotations
from mmvqa.io.annotations.split import videos_in_range
from mmvqa.io.records import Record
from mmvqa.io.video.folders import refuse_wrong_rates
from mmvqa.io.video_finder import VideoFinder, find_mapping
from mmvqa.registry import DATASETS


def records_of(dataset: Any) -> list[Record]:
    return [dataset.get_data_info(row)["record"] for row in range(len(dataset))]


@DATASETS.register_module()
class VideoQADataset(BaseDataset):
    """The questions of one split. The pipeline gets each ``record`` and its video's ``filename``.

    Args:
        data_root: The dataset's folder.
        split: ``"train"``, ``"val"``, ``"test"``, or any other split that the dataset has.
        ann_file: An annotation file, or a folder of task files, to read instead of the split's.
            It is relative to ``data_root``.
        ann_options: Settings for the annotation reader.
        video_dir: The folder that is searched for videos, relative to ``data_root``. None where
            only precomputed features are read.
        exclude_videos: Leave out the questions about these videos.
        pipeline: The transforms.
        video_range: Keep this part of the split's videos, in a fixed random order. ``(0, 0.8)``
            and ``(0.8, 1)`` carve a validation split out of a training split.
        **kwargs: For mmengine's ``BaseDataset``, such as ``indices``.
    """

    split_file: ClassVar[str] = "{split}.json"
    """Where a split's annotations are, relative to the data root."""

    def __init__(
        self,
        data_root: str,
        split: str = "train",
        ann_file: str | None = None,
        ann_options: Mapping[str, Any] | None = None,
        video_dir: str | None = ".",
        exclude_videos: Sequence[str] = (),
        pipeline: Sequence[dict[str, Any] | Callable[..., Any]] = (),
        video_range: Sequence[float] | None = None,
        **kwargs: Any,
    ) -> None:
        self.root, self.split = Path(data_root).expanduser(), split
        self.ann_options, self.video_dir = dict(ann_options or {}), video_dir
        self.exclude_videos = set(exclude_videos)
        self.video_range = video_range
        # In test mode, BaseDataset never puts a random sample in place of a failed one.
        kwargs["test_mode"] = True
        with explained(f"The {split} split's pipeline"):
            steps = Compose(list(pipeline)).transforms
        super().__init__(ann_file, data_prefix={}, pipeline=steps, **kwargs)

    def annotation_path(self) -> Path:
        """Return the file that holds this split."""
        return self.root / (self.ann_file or self.split_file.format(split=self.split))

    def read_records(self, path: Path) -> list[Record]:
        """Return this split's questions, given ``annotation_path()``."""
        return read_annotations(path, **self.ann_options)

    def load_data_list(self) -> list[dict[str, Any]]:
        path = self.annotation_path()
        if not self.root.is_dir():
            raise UserError(
                f"The data root {self.root} does not exist. "
                "Put the dataset there, or give its folder with --data-root DIR."
            )
        if not path.exists():
            raise UserError(
                f"The annotations of the {self.split} split, {path}, do not exist. Check "
                "--data-root. To test on other questions, use --split NAME or --ann FILE."
            )
        records = self.read_records(path)
        if self.video_range is not None:
            records = videos_in_range(records, self.video_range)
        records = [record for record in records if record.video not in self.exclude_videos]
        if not records:
            raise UserError(f"{path} leaves no question for the {self.split} split.")
        files = self._find_videos({record.video for record in records}, path)
        refuse_wrong_rates(records, files)
        names = {video: str(file) for video, file in files.items()}
        return [{"record": record, "filename": names.get(record.video)} for record in records]

    def _find_videos(self, videos: set[str], annotations: Path) -> dict[str, Path]:
        if self.video_dir is None:
            return {}
        finder = VideoFinder(
            self.root / self.video_dir, find_mapping(annotations, annotations.parent, self.root)
        )
        return {video: path for video in videos if (path := finder.find(video)) is not None}
