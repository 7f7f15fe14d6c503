"""Work for the page, which hears how it goes, and stops it by hanging up."""

import json
import traceback
from collections.abc import AsyncIterator, Callable
from typing import Any

from fastapi import HTTPException
from fastapi.responses import StreamingResponse

from mmvqa.app.uploads import Upload
from mmvqa.app.worker import Worker
from mmvqa.errors import UserError

# The page's word for each long step, by how the step's own description starts.
_STEPS = {
    "Indexing": "Indexing",
    "Seconds heard": "Transcribing",
    "Cutting": "Cutting",
    "Making a preview": "Making a preview",
}


def reported(worker: Worker, work: Callable[[], Any], video: Upload | str) -> StreamingResponse:
    """Send a line of JSON on the work's progress a few times a second, and a last on its end."""
    progress: dict[str, Any] = {}

    def watch(description: str, share: float) -> None:
        nonlocal progress
        step = next((word for start, word in _STEPS.items() if description.startswith(start)), None)
        progress = {"step": step, "done": share} if step and share < 1 else {}

    async def lines() -> AsyncIterator[str]:
        with worker.job(work if isinstance(video, str) else video.in_use()(work), watch) as job:
            try:
                async for ahead in worker.places(job):
                    yield json.dumps({"ahead": ahead, **progress}) + "\n"
                last = {"result": job.result()}
            except UserError as error:
                last = {"detail": str(error)}
            except HTTPException as error:
                last = {"detail": error.detail}
            except Exception as error:
                # The status is already sent, and a cut stream would explain nothing.
                traceback.print_exc()
                last = {"detail": f"The server failed: {type(error).__name__}. See its terminal."}
        yield json.dumps(last) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")
