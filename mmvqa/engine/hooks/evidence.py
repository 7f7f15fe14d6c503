"""Evidence pictures during validation and testing."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmvqa.datasets.spliced import Splicer
from mmvqa.io.files import atomic_write, make_folder
from mmvqa.io.records import Record
from mmvqa.progress import progress
from mmvqa.registry import HOOKS
from mmvqa.structures import VQADataSample
from mmvqa.visualization.pictures import Illustrator, picture_path, save_picture


def _is_spliced(dataset: Any) -> bool:
    inner = getattr(dataset, "dataset", None)
    return isinstance(dataset, Splicer) or (inner is not None and _is_spliced(inner))


def _questions(dataset: Any) -> Iterator[tuple[Record, Path | None]]:
    """Yield each question, and the file that its clips are from. Spliced clips have no one file."""
    has_files = not _is_spliced(dataset)
    for item in map(dataset.get_data_info, range(len(dataset))):
        yield item["record"], Path(item["filename"]) if has_files and item["filename"] else None


@HOOKS.register_module()
class EvidenceHook(Hook):
    """Draws which clips each answer came from.

    Args:
        num_examples: After each validation, send this many pictures to the visualizer, and so to
            TensorBoard. They show the same questions each time, about different videos.
        show_dir: After a test, write every question's picture to this folder. ``index.jsonl``
            there says which is which.
    """

    def __init__(self, num_examples: int = 4, show_dir: str | None = None) -> None:
        self.num_examples, self.show_dir = num_examples, show_dir
        self._illustrator = Illustrator(max(num_examples, 1))
        self._examples: dict[str, VQADataSample] = {}
        self._tested: list[VQADataSample] = []
        self._val_files: dict[str, Path | None] = {}

    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        for sample in outputs or ():
            if runner.rank != 0 or len(self._examples) >= self.num_examples:
                return
            self._examples.setdefault(sample.record.video, sample)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        examples, self._examples = self._examples, {}
        if examples and not self._val_files:
            questions = _questions(runner.val_dataloader.dataset)
            self._val_files = {record.video: file for record, file in questions}
        for number, (video, sample) in enumerate(examples.items()):
            picture = self._illustrator.draw(
                sample.record, sample.prediction, self._val_files[video]
            )
            runner.visualizer.add_image(f"evidence_{number}", np.asarray(picture), runner.epoch)

    def before_test(self, runner: Runner) -> None:
        if self.show_dir is not None:
            make_folder(self.show_dir)

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self.show_dir is not None:
            self._tested += outputs or ()

    def after_test_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if self.show_dir is None:
            return
        questions = list(_questions(runner.test_dataloader.dataset))
        places = {record.id: (number, file) for number, (record, file) in enumerate(questions)}
        # In the order of their videos, so that each is read once. Every rank draws its own.
        samples, self._tested = sorted(self._tested, key=lambda sample: sample.record.video), []
        with progress("Drawing the evidence", len(samples)) as show:
            for done, sample in enumerate(samples, 1):
                number, file = places[sample.record.id]
                picture = self._illustrator.draw(sample.record, sample.prediction, file)
                save_picture(picture, picture_path(self.show_dir, number))
                show(done)
        if runner.rank == 0:
            with atomic_write(Path(self.show_dir, "index.jsonl")) as index:
                for number, (record, _) in enumerate(questions):
                    row = {"picture": picture_path("", number).name, "id": record.id}
                    row |= {"video": record.video, "question": record.question}
                    index.write(json.dumps(row).encode() + b"\n")
            runner.logger.info(f"Wrote {len(questions)} pictures to {self.show_dir}")
