"""The routes behind the page. They are no public interface, and change with its scripts."""

import asyncio
import json
import traceback
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Response, UploadFile
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel

from mmvqa.app.host import Host, video_notes
from mmvqa.app.introduction import example_for, introduce
from mmvqa.app.preview import has_one_frame, may_play_as_it_is, write_preview
from mmvqa.app.uploads import Upload
from mmvqa.app.worker import Worker
from mmvqa.errors import UserError
from mmvqa.inference.dependence import check_answer
from mmvqa.inference.text_notes import text_notes
from mmvqa.io.predictions import chosen_clips, is_undecided, reads_whole_video
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import shown_answer
from mmvqa.visualization.pictures import is_still

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; img-src data:",
    "Cache-Control": "no-cache",  # The next server on this port may be another release.
}


class _Question(BaseModel):
    video: str
    question: str
    options: list[str]


def _reported(
    worker: Worker,
    work: Callable[[], Any],
    upload: Upload | None,
    progress: dict[str, float] | None = None,
) -> StreamingResponse:
    """Send a line of JSON on the work's progress a few times a second, and a last on its end."""

    async def lines() -> AsyncIterator[str]:
        with worker.job(work) as job:
            try:
                async for ahead in worker.places(job):
                    yield json.dumps({"ahead": ahead, **(progress or {})}) + "\n"
                last = {"result": job.result()}
            except UserError as error:
                last = {"detail": upload.renamed(error) if upload else str(error)}
            except HTTPException as error:
                last = {"detail": error.detail}
            except Exception as error:
                # The status is already sent, and a cut stream would explain nothing.
                traceback.print_exc()
                last = {"detail": f"The server failed: {type(error).__name__}. See its terminal."}
        yield json.dumps(last) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


def _described(upload: Upload) -> dict[str, Any]:
    notes, still = video_notes(upload), has_one_frame(upload.path)
    as_it_is = not still and may_play_as_it_is(upload.path)
    return {"id": upload.id, "notes": notes, "still": still, "as_it_is": as_it_is}


def _answer(host: Host, record: Record) -> dict[str, Any]:
    (prediction,) = host.predict(record.video, [record])
    chosen = chosen_clips(prediction)
    if is_still(prediction):
        evidence = "still"
    elif chosen is None:
        evidence = "none"
    elif reads_whole_video(prediction):
        evidence = "whole"
    else:
        evidence = "undecided" if is_undecided(prediction) else "marked"
    shown: dict[str, Any] = {
        "chosen": chosen,
        "evidence": evidence,
        "text": shown_answer(prediction),
    }
    notes = [prediction.error] if prediction.error else []
    if prediction.declined:
        guess = f"Its guess: {shown['text']}"
        shown |= {"text": "Declined", "confidence": None, "top": None}
        notes = [prediction.declined, guess]
    shown["notes"] = [*notes, *text_notes(host.ask.model, record)]
    return asdict(replace(prediction, video=None)) | shown


def _video_routes(host: Host) -> APIRouter:
    routes = APIRouter(prefix="/page/videos")

    @routes.post("", form_limits={"max_files": 1})
    async def add(video: UploadFile) -> Any:
        upload = await Upload.store(video, host.folder)
        try:
            described = await asyncio.to_thread(_described, upload)
        except BaseException as error:
            upload.remove()
            if isinstance(error, UserError):
                raise UserError(upload.renamed(error)) from None
            raise
        host.kept.keep(upload)
        return described

    @routes.delete("/{key}", status_code=204)
    async def remove(key: str) -> None:
        host.kept.remove(key)

    @routes.post("/{key}/preview")
    async def make_preview(key: str) -> Response:
        upload, progress = host.kept.get(key), {"done": 0.0}

        def write() -> None:
            write_preview(
                upload.path, upload.preview, lambda done: progress.update(done=done), upload.removed
            )

        return _reported(host.previews, write, upload, progress)

    @routes.get("/{key}/preview")
    async def preview(key: str) -> Response:
        if not (path := host.kept.get(key).preview).exists():
            raise HTTPException(404, "This video has no preview.")
        return FileResponse(path, media_type="video/webm")

    return routes


def page_routes(host: Host) -> APIRouter:
    routes, example = APIRouter(include_in_schema=False), example_for(host.ask.loaded)
    files = {path.name: path for path in _STATIC.iterdir()}
    introduction = introduce(host.ask.loaded) | {
        "by_id": host.by_id,
        "example": {"question": example.question, "options": example.options, "file": example.file},
        "upload_mb": host.gate.limits.upload_mb,
        "too_large": host.gate.limits.too_large,
    }

    def asked(body: _Question) -> tuple[Record, Upload | None]:
        upload = None if host.by_id else host.kept.get(body.video)
        (record,) = host.records([body.question], body.options)
        return replace(record, video=str(upload.path) if upload else body.video), upload

    @routes.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], headers=_HEADERS, media_type=_TYPES[files[name].suffix])

    @routes.get("/")
    async def index() -> Response:
        return await static("index.html")

    @routes.get("/page/model")
    async def model() -> Any:
        return introduction

    @routes.get("/page/example")
    async def example_video() -> Response:
        return Response(example.video, media_type="application/octet-stream")

    @routes.post("/page/answer", max_body_size=10**6)
    async def answer(body: _Question) -> Response:
        record, upload = asked(body)
        return _reported(host.answers, lambda: _answer(host, record), upload)

    @routes.post("/page/check", max_body_size=10**6)
    async def check(body: _Question) -> Response:
        record, upload = asked(body)
        return _reported(host.answers, lambda: check_answer(host.ask, record).sentence, upload)

    if not host.by_id:
        routes.include_router(_video_routes(host))
    return routes
