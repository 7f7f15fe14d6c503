"""A test whose answers are stored as they come, so that it goes on from where it was stopped."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import get_rank

from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.datasets import VideoQADataset
from mmvqa.inference.store import REPLIES, AnswerStore, Footage, StoredAnswerer, answer_key
from mmvqa.io.journal import Journal
from mmvqa.structures import VQADataSample
from mmvqa.structures.answerer import Answerer, ModelAnswerer, answer_batch


@dataclass(frozen=True)
class _SkippingPipeline:
    """Reads no video for a question whose answer is stored."""

    pipeline: Callable[[dict[str, Any]], Any]
    model: str | None
    stored: Collection[str]
    footage_in: Footage

    def __call__(self, results: dict[str, Any]) -> Any:
        record = results["record"]
        # With its id, a repeated question stays in its batch, which can matter in bfloat16.
        footage = self.footage_in(results.get("filename"), record), record.id
        if answer_key(self.model, record, footage) in self.stored:
            sample = VQADataSample(record=record, clip_times=None, index=results["sample_idx"])
            item: Any = {"inputs": torch.empty(0), "data_samples": sample}
        else:
            item = self.pipeline(results)
        item["data_samples"].footage = footage
        return item


@dataclass(frozen=True)
class _Step:
    test_step: Callable[..., Any]
    predict_from: Callable[..., Any]


def _answer_through(loaded: LoadedModel, outer: Callable[[Answerer], Answerer]) -> None:
    """Have the ``test_step`` that a runner calls go through the model's repairs, and more."""
    plain = ModelAnswerer(_Step(loaded.model.test_step, loaded.model.predict_from))
    loaded.model.test_step = partial(answer_batch, outer(loaded.answerer(plain)))


def apply_repairs(loaded: LoadedModel) -> None:
    if loaded.repairs:
        _answer_through(loaded, lambda model: model)


def store_answers(loaded: LoadedModel, dataset: Any, folder: Path) -> AnswerStore:
    """Have a model's ``test_step`` use its repairs, and the store in a folder.

    Each rank writes its own file.
    """
    path = folder / REPLIES
    written = path.with_suffix(f".{rank}.jsonl") if (rank := get_rank()) else path
    store = AnswerStore(Journal(written, [path, *folder.glob(f"{path.stem}.*.jsonl")]), loaded)
    # A wrapper, or a dataset that makes its own items, may show more than a question's file.
    if type(dataset).__getitem__ is VideoQADataset.__getitem__:
        stored = frozenset(store.journal.entries)
        dataset.pipeline = _SkippingPipeline(
            dataset.pipeline, store.model, stored, store.footage_in
        )
    _answer_through(loaded, partial(StoredAnswerer, store=store))
    return store
