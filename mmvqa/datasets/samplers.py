"""Orders of questions that waste little work."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from mmengine.dist import get_dist_info
from torch.utils.data import BatchSampler, Sampler

from mmvqa.datasets.base import records_of
from mmvqa.io.records import rows_by_video
from mmvqa.registry import DATA_SAMPLERS

_QUESTIONS_PER_VIDEO = 10  # Reading a video takes a chat model about as long as so many questions.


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
        self.dataset = dataset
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


@DATA_SAMPLERS.register_module()
class VideoBatchSampler(Sampler[list[int]]):
    """Batches a few whole videos' questions, and deals the videos out evenly among the ranks.

    The batches are the same on any number of ranks. The ranks get different numbers of questions,
    which ``VQAMetric`` allows for, and mmengine's own metrics do not.

    Args:
        sampler: A ``ByVideoSampler``.
        batch_size: The most questions in a batch.
        videos: The most videos in a batch. Each window of a video counts as one.
    """

    def __init__(self, sampler: Any, batch_size: int, videos: int = 1) -> None:
        self.records, self.batch_size = records_of(sampler.dataset), batch_size
        self.deal(videos)

    def _parcels(self, videos: int) -> list[list[list[int]]]:
        """Return what no rank should split: the rows of each video and window, for each batch."""
        parcels: list[list[list[int]]] = []
        for rows in rows_by_video(self.records).values():
            windows: dict[object, list[int]] = {}
            for row in rows:
                windows.setdefault(self.records[row].window, []).append(row)
            for part in windows.values():
                last = parcels[-1] if parcels else []
                if 0 < len(last) < videos and sum(map(len, last)) + len(part) <= self.batch_size:
                    last.append(part)
                else:
                    parcels.append([part])
        return parcels

    def deal(self, videos: int) -> None:
        """Choose this rank's batches. The largest parcel left goes to the rank with least to do."""
        (rank, ranks), size = get_dist_info(), self.batch_size
        # One video with a great many questions is worth reading on several ranks.
        most = size * math.ceil(len(self.records) / ranks / size)
        work = [
            (len(parcel) * _QUESTIONS_PER_VIDEO, rows[at : at + most])
            for parcel in self._parcels(videos)
            for rows in [list(chain(*parcel))]
            for at in range(0, len(rows), most)
        ]
        costs, loads = [reading + len(rows) for reading, rows in work], [0] * ranks
        mine = []
        for place in sorted(range(len(work)), key=lambda place: -costs[place]):
            loads[idlest := loads.index(min(loads))] += costs[place]
            mine += [place] * (idlest == rank)
        self.batches = [b for p in sorted(mine) for b in BatchSampler(work[p][1], size, False)]

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)
