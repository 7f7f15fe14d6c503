"""Batches that waste little work on padding."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from torch.utils.data import BatchSampler

from mmvqa.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class SimilarLengthBatchSampler(BatchSampler):
    """Batches questions of about the same length. For training only: it changes their order.

    Args:
        sampler: The dataloader's sampler, which shuffles.
        batch_size: The dataloader's batch size.
        pool: Questions are sorted within groups of this many batches.
        drop_last: Leave out the questions that fill no batch. They are random ones.
    """

    def __init__(
        self, sampler: Any, batch_size: int, pool: int = 16, drop_last: bool = False
    ) -> None:
        super().__init__(sampler, batch_size, drop_last)
        self.pool, dataset = pool, sampler.dataset
        records = (dataset.get_data_info(index)["record"] for index in range(len(dataset)))
        self.lengths = [len(record.question.split()) for record in records]

    def __iter__(self) -> Iterator[list[int]]:
        stream, size = iter(self.sampler), self.batch_size
        while group := list(islice(stream, self.pool * size)):
            count = len(group) - len(group) % size * self.drop_last
            places = sorted(range(count), key=lambda place: self.lengths[group[place]])
            batches = [places[start : start + size] for start in range(0, len(places), size)]
            # The group is in random order, so this shuffles the batches.
            for batch in sorted(batches, key=min):
                yield [group[place] for place in batch]
