"""One thread that does jobs in turn, while the server goes on taking requests."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

from fastapi import HTTPException

from mmvqa.progress import Watcher, watched

T = TypeVar("T")

_REPORT_SECONDS = 0.25


class Worker:
    """A model remembers its last video, so two jobs must never run in it at once."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._jobs: list[asyncio.Future] = []
        self.is_stopping = False

    @contextmanager
    def job(
        self, work: Callable[[], T], watcher: Watcher | None = None
    ) -> Iterator[asyncio.Future[T]]:
        """Queue some work. Once the block is left, it does not start, or stops at its next step."""
        left = Event()

        def watch(description: str, share: float) -> None:
            if left.is_set():
                raise CancelledError
            if watcher:
                watcher(description, share)

        job = asyncio.get_running_loop().run_in_executor(self._thread, watched(watch)(work))
        self._jobs.append(job)
        try:
            yield job
        finally:
            left.set()
            self._jobs.remove(job)
            if not job.cancel():
                job.exception()  # Or asyncio would print a failure that nobody waited for.

    async def places(self, job: asyncio.Future) -> AsyncIterator[int]:
        """Tell how many jobs are ahead of one, a few times a second until it is done."""
        while not job.done():
            if self.is_stopping:
                raise HTTPException(503, "The server is stopping.")
            yield self._jobs.index(job)
            await asyncio.wait([job], timeout=_REPORT_SECONDS)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
