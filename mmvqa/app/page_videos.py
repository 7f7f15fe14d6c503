"""The page's routes for its video: the upload, and what is made from it."""

import asyncio
import base64
import io
import secrets
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response, UploadFile
from fastapi.responses import FileResponse
from PIL import Image
from pydantic import BaseModel, FiniteFloat

from mmvqa.app.host import Host, video_notes
from mmvqa.app.preview import has_one_frame, may_play_as_it_is, write_preview
from mmvqa.app.reporting import reported
from mmvqa.app.uploads import Upload
from mmvqa.errors import UserError
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.records import Span
from mmvqa.io.video.cutting import cut_clip
from mmvqa.io.video.frame_times import cache_frame_times, frame_times
from mmvqa.io.video.reading import read_frames
from mmvqa.progress import progress

_THUMBNAIL_PIXELS = 240 * 160
_CLIPS_KEPT = 4


class _Cut(BaseModel):
    start: FiniteFloat
    end: FiniteFloat


def _described(upload: Upload) -> dict[str, Any]:
    """``content`` tells the page which of its answers are about this video."""
    with upload.in_use():
        notes, still = video_notes(upload), has_one_frame(upload.path)
        # A browser shows a video that is cut short with the length that it should have.
        is_whole = not any("is cut short" in note for note in notes)
        as_it_is = is_whole and not still and may_play_as_it_is(upload.path)
        found = {"id": upload.id, "content": fingerprint(upload.path)}
    return found | {"notes": notes, "still": still, "as_it_is": as_it_is}


def _write_preview(upload: Upload) -> None:
    if not upload.preview.exists():
        with progress("Making a preview", 100) as show:
            write_preview(
                upload.path, upload.preview, lambda done: show(int(100 * done)), upload.removed
            )


def _data_url(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _thumbnails(video: Path, seconds: list[float]) -> list[str]:
    """A browser cannot be relied on for these: after a seek, it may still draw an earlier frame."""
    for fault in cache_frame_times([video]).values():
        raise UserError(fault)
    shown = (frame_times(video)[:-1].searchsorted(seconds, "right") - 1).clip(0).tolist()
    frames = read_frames(video, shown, max_pixels=_THUMBNAIL_PIXELS * len(shown))
    return list(map(_data_url, frames))


def _clips(upload: Upload) -> dict[str, Path]:
    """Return the clips that have been cut, the oldest first."""
    files = upload.path.parent.glob("clip-*.mp4")
    return {file.name: file for file in sorted(files, key=lambda file: file.stat().st_mtime)}


def _cut(upload: Upload, span: Span) -> str:
    for old in list(_clips(upload).values())[: 1 - _CLIPS_KEPT]:
        old.unlink()
    cut_clip(upload.path, span, out := upload.path.with_name(f"clip-{secrets.token_hex(4)}.mp4"))
    return out.name


def _sent(file: Path | None, media_type: str) -> Response:
    if file is None or not file.exists():
        raise HTTPException(404, "The server has no such file of this video.")
    return FileResponse(file, media_type=media_type, headers={"X-Content-Type-Options": "nosniff"})


def video_routes(host: Host) -> APIRouter:
    routes = APIRouter(prefix="/page/videos")

    @routes.post("", form_limits={"max_files": 1})
    async def add(video: UploadFile) -> Any:
        upload = await Upload.store(video, host.folder)
        try:
            described = await asyncio.to_thread(_described, upload)
        except BaseException:
            upload.remove()
            raise
        host.kept.keep(upload)
        return described

    @routes.put("/{key}", status_code=204)
    async def keep(key: str, left: bool = False) -> None:
        host.kept.keep(host.kept.get(key), left)

    @routes.delete("/{key}", status_code=204)
    async def remove(key: str) -> None:
        host.kept.remove(key)

    @routes.get("/{key}/file")
    async def file(key: str) -> Response:
        path = host.kept.get(key).path
        return _sent(path, "video/webm" if path.suffix in (".webm", ".mkv") else "video/mp4")

    @routes.post("/{key}/index")
    async def index(key: str) -> Response:
        upload = host.kept.get(key)
        return reported(host.answers, lambda: host.search.prepare(upload), upload)

    @routes.post("/{key}/preview")
    async def make_preview(key: str) -> Response:
        upload = host.kept.get(key)
        return reported(host.previews, lambda: _write_preview(upload), upload)

    @routes.get("/{key}/preview")
    async def preview(key: str) -> Response:
        return _sent(host.kept.get(key).preview, "video/webm")

    @routes.get("/{key}/thumbnails")
    async def thumbnails(key: str, at: Annotated[list[float], Query(max_length=20)]) -> Response:
        upload = host.kept.get(key)
        return reported(host.thumbnails, lambda: _thumbnails(upload.path, at), upload)

    @routes.post("/{key}/clips")
    async def make_clip(key: str, body: _Cut) -> Response:
        upload = host.kept.get(key)
        return reported(host.previews, lambda: _cut(upload, (body.start, body.end)), upload)

    @routes.get("/{key}/clips/{name}")
    async def clip(key: str, name: str) -> Response:
        return _sent(_clips(host.kept.get(key)).get(name), "video/mp4")

    return routes
