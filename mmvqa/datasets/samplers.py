"""Orders of questions that waste little work."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from mmengine.dist import get_dist_info
from torch.utils.data import BatchSampler, Sampler

from mmvqa.datasets.base import records_of
from mmvqa.io.records import rows_by_video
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
        self.pool = pool
        self.lengths = [len(record.question.split()) for record in records_of(sampler.dataset)]

    def __iter__(self) -> Iterator[list[int]]:
        stream, size = iter(self.sampler), self.batch_size
        while group := list(islice(stream, self.pool * size)):
            count = len(group) - len(group) % size * self.drop_last
            places = sorted(range(count), key=lambda place: self.lengths[group[place]])
            batches = [places[start : start + size] for start in range(0, len(places), size)]
            # The group is in random order, so this shuffles the batches.
            for batch in sorted(batches, key=min):
                yield [group[place] for place in batch]


@DATA_SAMPLERS.register_module()
class FewVideosBatchSampler(BatchSampler):
    """Puts questions about one video side by side, so that a chat model reads it once for them.

    Args:
        sampler: The dataloader's sampler, which shuffles.
        batch_size: The dataloader's batch size.
        together: How many of a video's questions stay together.
        drop_last: Leave out the questions that fill no batch.
    """

    def __init__(
        self, sampler: Any, batch_size: int, together: int = 4, drop_last: bool = False
    ) -> None:
        super().__init__(sampler, batch_size, drop_last)
        self.together, self.records = together, records_of(sampler.dataset)

    def __iter__(self) -> Iterator[list[int]]:
        order, size = list(self.sampler), self.together
        videos = rows_by_video(self.records[index] for index in order).values()
        # The places are in a random order, so sorting shuffles the runs.
        runs = sorted(rows[at : at + size] for rows in videos for at in range(0, len(rows), size))
        grouped = [order[place] for run in runs for place in run]
        return iter(BatchSampler(grouped, self.batch_size, self.drop_last))


@DATA_SAMPLERS.register_module()
class ByVideoSampler(Sampler[int]):
    """Keeps a video's questions together and on one rank, so that it is read once. For testing.

    Args:
        dataset: The Runner gives it.
        seed: The Runner gives it, and it is not used.
    """

    def __init__(self, dataset: Any, seed: int | None = None) -> None:
        order = [row for rows in rows_by_video(records_of(dataset)).values() for row in rows]
        rank, ranks = get_dist_info()
        # mmengine takes one result from each rank in turn and cuts off the last, so only the last
        # ranks may be a question short. They repeat one.
        sizes = [len(order[first::ranks]) for first in range(ranks)]
        share = order[sum(sizes[:rank]) :][: sizes[rank]]
        self.indices = share + (share or order)[-1:] * (sizes[0] - len(share))

    def __iter__(self) -> Iterator[int]:
        return iter(self.indices)

    def __len__(self) -> int:
        return len(self.indices)
