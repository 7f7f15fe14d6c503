"""A folder with a table of one's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmvqa.datasets.base import VideoQADataset
from mmvqa.errors import UserError
from mmvqa.io.annotations import split_by_video
from mmvqa.io.records import Record
from mmvqa.io.tables import TABLE_SUFFIXES, tables_in
from mmvqa.messages import listing
from mmvqa.registry import DATASETS

FRACTIONS = {"train": 0.8, "val": 0.1, "test": 0.1}
_OTHER_NAMES = {"valid": "val", "validation": "val", "dev": "val"}


@DATASETS.register_module()
class CustomDataset(VideoQADataset):
    """Questions in a table, at the top of ``data_root``, about videos anywhere below it.

    A split with a file of its own name, such as ``val.csv``, is that file. The others are cut by
    video from ``train.*``, or else from the folder's one remaining table.

    Args:
        data_root: The folder.
        fractions: The share of the videos in each split that is cut. By default 80, 10 and 10%.
        split_seed: Another seed gives another cut.
        **kwargs: The arguments of ``VideoQADataset``.
    """

    def __init__(
        self,
        data_root: str,
        fractions: Mapping[str, float] | None = None,
        split_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self.fractions = dict(fractions or FRACTIONS)
        self.split_seed = split_seed
        super().__init__(data_root, **kwargs)

    def _tables(self) -> dict[str, list[Path]]:
        """Group the tables by the split that they are named for; the rest go under ''."""
        tables: dict[str, list[Path]] = {}
        for path in tables_in(self.root):
            name = _OTHER_NAMES.get(path.stem.lower(), path.stem.lower())
            tables.setdefault(name if name in {*self.fractions, self.split} else "", []).append(
                path
            )
        # A Parquet file beside another table is taken for a copy of it.
        return {
            name: [path for path in paths if path.suffix.lower() != ".parquet"] or paths
            for name, paths in tables.items()
        }

    def annotation_path(self) -> Path:
        if self.ann_file or not self.root.is_dir():
            return super().annotation_path()
        tables = self._tables()
        if self.split not in {*tables, *self.fractions}:
            raise UserError(f"{self.root} has no table named for the split {self.split!r}.")
        found = tables.get(self.split) or tables.get("train") or tables.get("", [])
        if not found:
            raise UserError(
                f"{self.root} holds no table of questions. Put one there: "
                f"a {', '.join(TABLE_SUFFIXES)} file."
            )
        if len(found) > 1:
            raise UserError(
                f"The {self.split} split could come from any of these:\n{listing(found)}\n"
                "Keep one there, or name them train, val and test."
            )
        return found[0]

    def read_records(self, path: Path) -> list[Record]:
        records, named = super().read_records(path), self._tables().keys() - {"train"}
        cut = {split: share for split, share in self.fractions.items() if split not in named}
        if self.ann_file or self.split not in cut:
            return records
        fractions = {split: share / sum(cut.values()) for split, share in cut.items()}
        return split_by_video(records, fractions, self.split_seed)[self.split]
