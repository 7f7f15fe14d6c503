"""Decoding the next batch while a GPU answers this one."""

from collections.abc import Iterator
from multiprocessing.pool import ThreadPool
from typing import Any


class Ahead:
    """Stands in for a dataloader, and runs it one batch ahead in a thread.

    A worker process could not search with the GPU's model, and would pass each video's frames
    through shared memory, of which a container has little.
    """

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        batches = iter(self._loader)
        with ThreadPool(1) as pool:
            coming = pool.apply_async(next, (batches, None))
            while (batch := coming.get()) is not None:
                coming = pool.apply_async(next, (batches, None))
                yield batch
