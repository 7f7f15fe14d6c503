"""The routes behind the page. They are no public interface, and change with its scripts."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from mmvqa.app.host import Host
from mmvqa.app.introduction import example_for, introduce
from mmvqa.app.page_videos import video_routes
from mmvqa.app.reporting import reported
from mmvqa.app.searching import about, checked_search
from mmvqa.app.uploads import Upload
from mmvqa.inference.dependence import check_answer
from mmvqa.inference.text_notes import text_notes
from mmvqa.io.predictions import (
    Prediction,
    chosen_clips,
    evidence_spans,
    is_undecided,
    reads_whole_video,
)
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import shown_answer
from mmvqa.visualization.pictures import is_still

_MOMENTS = 10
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


class _Search(BaseModel):
    video: str
    text: str


def _evidence(prediction: Prediction) -> str:
    if is_still(prediction):
        return "still"
    if chosen_clips(prediction) is None:
        return "none"
    if reads_whole_video(prediction):
        return "whole"
    return "undecided" if is_undecided(prediction) else "marked"


def _answer(host: Host, record: Record, video: Upload | str) -> dict[str, Any]:
    (prediction,) = host.predict(video, [record])
    evidence = _evidence(prediction)
    spans = evidence_spans(prediction) if evidence != "still" else []
    shown: dict[str, Any] = {
        "chosen": chosen_clips(prediction),
        "evidence": evidence,
        "moments": (spans and prediction.span and prediction.moments) or spans,
        "options": record.options,
        "text": shown_answer(prediction),
    }
    notes = [prediction.error] if prediction.error else []
    if prediction.declined:
        guess = f"Its guess: {shown['text']}"
        shown |= {"text": "Declined", "confidence": None, "top": None}
        notes = [prediction.declined, guess]
    shown["notes"] = [*notes, *text_notes(host.ask.model, record)]
    return asdict(replace(prediction, video=None)) | shown


def _found(host: Host, upload: Upload, text: str) -> dict[str, Any]:
    """Return a search's moments with the fields of an answer's."""
    found = host.search.find(upload, text, _MOMENTS)
    return {
        "evidence": "found",
        "moments": [(one["start"], one["end"], one["score"]) for one in found],
        "quotes": sorted({quote for one in found for quote in one["quotes"]}),
        "notes": [one["note"] for one in found if one["note"]],
    }


def _distinct(options: list[str]) -> list[str]:
    """Leave out repeats, which would split an option's confidence."""
    firsts: dict[str, str] = {}
    for option in options:
        firsts.setdefault(option.strip().casefold(), option)
    return list(firsts.values())


def page_routes(host: Host) -> APIRouter:
    routes, example = APIRouter(include_in_schema=False), example_for(host.ask.loaded)
    files = {path.name: path for path in _STATIC.iterdir()}
    introduction = introduce(host.ask.loaded, host.search.hears) | {
        "by_id": host.by_id,
        "indexes": host.search.is_used_to_answer,
        "example": {"question": example.question, "options": example.options, "file": example.file},
        "upload_mb": host.gate.limits.upload_mb,
        "too_large": host.gate.limits.too_large,
    }

    def asked(body: _Question) -> tuple[Record, Upload | str]:
        video = body.video if host.by_id else host.kept.get(body.video)
        return host.records([body.question], _distinct(body.options))[0], video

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
        (record, video), by = asked(body), {"model": introduction["name"]}
        return reported(host.answers, lambda: _answer(host, record, video) | by, video)

    @routes.post("/page/check", max_body_size=10**6)
    async def check(body: _Question) -> Response:
        record, video = asked(body)
        record = about(video, record)
        return reported(host.answers, lambda: check_answer(host.ask, record).sentence, video)

    @routes.post("/page/find", max_body_size=10**6)
    async def find(body: _Search) -> Response:
        upload, text = host.kept.get(body.video), checked_search(body.text)
        return reported(host.answers, lambda: _found(host, upload, text), upload)

    if not host.by_id:
        routes.include_router(video_routes(host))
    return routes
