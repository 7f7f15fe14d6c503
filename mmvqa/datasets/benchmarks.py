"""The published benchmarks, laid out as they are downloaded."""

from pathlib import Path
from typing import Any

from mmvqa.datasets.base import VideoQADataset
from mmvqa.io.annotations import read_annotations, split_by_video
from mmvqa.io.records import Record
from mmvqa.registry import DATASETS


@DATASETS.register_module()
class MSVDQA(VideoQADataset):
    """MSVD-QA (Xu et al., 2017). ``youtube_mapping.txt`` names each video's file."""

    split_file = "{split}_qa.json"


@DATASETS.register_module()
class MSRVTTQA(VideoQADataset):
    """MSRVTT-QA (Xu et al., 2017). Video 6513 is ``video6513.mp4``."""

    split_file = "{split}_qa.json"


@DATASETS.register_module()
class NExTQA(VideoQADataset):
    """NExT-QA (Xiao et al., 2021). ``map_vid_vidorID.json`` names each video's file."""

    split_file = "{split}.csv"


@DATASETS.register_module()
class NExTGQA(NExTQA):
    """NExT-GQA (Xiao et al., 2024). ``gsub_<split>.json`` has the evidence; training has none."""

    def read_records(self, path: Path) -> list[Record]:
        if self.split == "train" or self.ann_file or "spans" in self.ann_options:
            return super().read_records(path)
        spans = self.root / f"gsub_{self.split}.json"
        return read_annotations(path, spans=spans, **self.ann_options)


@DATASETS.register_module()
class TGIFQA(VideoQADataset):
    """One task of TGIF-QA (Jang et al., 2017).

    It has no validation split, so a fixed tenth of the training videos serves as one.

    Args:
        data_root: The dataset's folder.
        task: ``"action"``, ``"transition"``, ``"frameqa"`` or ``"count"``.
        **kwargs: The arguments of ``VideoQADataset``.
    """

    def __init__(self, data_root: str, task: str, **kwargs: Any) -> None:
        self.task = task
        super().__init__(data_root, **kwargs)

    def annotation_path(self) -> Path:
        part = "Train" if self.split == "val" else self.split.capitalize()
        return self.root / (self.ann_file or f"{part}_{self.task}_question.csv")

    def read_records(self, path: Path) -> list[Record]:
        records = super().read_records(path)
        if self.ann_file or self.split == "test":
            return records
        return split_by_video(records, {"train": 0.9, "val": 0.1})[self.split]
