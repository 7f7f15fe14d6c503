"""The routes that programs call."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, File, HTTPException, Request, UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, WithJsonSchema
from starlette.datastructures import UploadFile as FormFile

from mmvqa.app.host import Host, video_notes
from mmvqa.app.limits import MAX_MOMENTS
from mmvqa.app.searching import checked_search
from mmvqa.app.uploads import Upload
from mmvqa.inference.text_notes import text_notes
from mmvqa.io.predictions import Prediction, Quote, dump_row
from mmvqa.io.records import Record, Span
from mmvqa.messages import quoted

# The docs page offers a box to type in only for a field that is text.
_TEXT = WithJsonSchema({"type": "string"})
# Without these, the docs page would join each list into one text, with commas.
_ENCODING = {
    "question": {"style": "form", "explode": True},
    "options": {"contentType": "application/json"},
    "window": {"contentType": "application/json"},
}
_FIELD_BYTES = 2**20


def _as_json(field: FormFile | str | None) -> str:
    """Take JSON as a text or, as the docs page sends it, as a file. Take `tea,coffee` too."""
    if isinstance(field, FormFile):
        field = field.file.read(_FIELD_BYTES).decode(errors="replace")
    if (value := field or "").lstrip().startswith(("[", "{", '"')):
        return value
    return "null" if value.strip() in ("", "null") else json.dumps(value.split(","))


def _json_of(kind: Any) -> BeforeValidator:
    """If the field's own type were a list, FastAPI would take it for one that is repeated."""
    adapter: TypeAdapter[Any] = TypeAdapter(kind | None)
    return BeforeValidator(lambda value: adapter.validate_json(_as_json(value)))


def _refuse_text(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("upload the file itself, since the server reads no path and no URL")
    return value


_Video = Annotated[
    UploadFile,
    BeforeValidator(_refuse_text),
    Field(description="The file itself: no path and no URL."),
]


class Questions(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt field must not change an answer.

    question: list[str] = Field(description="Repeat the field for more.", examples=[["who is it?"]])
    options: Annotated[Any, _json_of(list[str] | list[list[str]]), _TEXT] = Field(
        None,
        description='As JSON: `["tea", "coffee"]` for all questions, or a list for each.',
        examples=[""],
    )
    window: Annotated[Any, _json_of(Span), _TEXT] = Field(
        None, description="As JSON: `[2, 5.5]` reads only those seconds.", examples=[""]
    )


class QuestionsById(Questions):
    """For a model that reads precomputed features."""

    video_id: str = Field(description="The video's id in the server's feature files.")


class QuestionsWithVideo(Questions):
    """A video and its questions."""

    video: _Video


class Search(BaseModel):
    """A video, and what to look for in it."""

    model_config = ConfigDict(extra="forbid")

    video: _Video
    text: str = Field(description="A caption or a question.", examples=["a person"])
    top: int = Field(10, ge=1, le=MAX_MOMENTS, description="The most moments to return.")


@dataclass
class DumpRow(Prediction):
    """A prediction and its question, as in a dump. The `id` is the question's place, from 0."""

    # Before Python 3.12, pydantic cannot read the standard library's TypedDict.
    top: list[Any] | None = None
    options: list[str] | None = None
    window: Span | None = None


class Answers(BaseModel):
    predictions: list[DumpRow]
    warnings: list[str] = Field(description="Unknown words, a cut question, or a flawed video.")


class Moment(BaseModel):
    """As a line of `mmvqa find --json`."""

    video: str
    start: float
    end: float
    score: float = Field(description="From 0 to 1.")
    quotes: list[Quote] = Field(description="The subtitles or speech that match.")
    note: str | None
    clip: None = Field(None, description="The service writes no files.")
    picture: None = None


class Moments(BaseModel):
    moments: list[Moment] = Field(description="Best first, and none if nothing matches.")
    warnings: list[str] = Field(description="A flawed video.")


class Health(BaseModel):
    status: str
    queue: int = Field(description="The requests that are being uploaded, waiting or answered.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and how to fix it.")


_REFUSALS = {
    400: "The form is malformed, or has two videos.",
    401: "The server has a token, and the request lacks it.",
    403: "The request comes from another site's page, or names another host.",
    408: "The upload stalled.",
    413: "The upload is too large.",
    422: "The file is no video, or a question does not suit the model.",
    503: "The queue is full, or the server is stopping.",
    507: "The server's disk is full.",
}


def _repeats(record: Record) -> list[str]:
    counts = Counter(record.options or ())
    repeated = (option for option, count in counts.items() if count > 1)
    return [
        f"The option {quoted(text)} is repeated, which splits its confidence." for text in repeated
    ]


def _notes(host: Host, video: Upload | str) -> list[str]:
    return [] if isinstance(video, str) else video_notes(video) + host.search.read_text(video)


def _answers(host: Host, records: list[Record], video: Upload | str) -> dict[str, Any]:
    notes, predictions = _notes(host, video), host.predict(video, records)
    for record in records:
        notes += [*text_notes(host.ask.model, record), *_repeats(record)]
    name = video if isinstance(video, str) else video.name
    named = (replace(record, video=name) for record in records)
    return {"predictions": list(map(dump_row, predictions, named)), "warnings": notes}


def _moments(host: Host, text: str, top: int, video: Upload) -> dict[str, Any]:
    return {"warnings": _notes(host, video), "moments": host.search.find(video, text, top)}


async def _refuse_repeated_fields(request: Request) -> None:
    fields = await request.form()
    if repeated := [key for key in fields if key != "question" and fields.getlist(key)[1:]]:
        is_file = not isinstance(fields[repeated[0]], str)
        reason = f"Give `{repeated[0]}` once. Only `question` may be repeated."
        raise HTTPException(400 if is_file else 422, reason)


async def _in_turn(
    host: Host, request: Request, source: UploadFile | str, work: Callable[[Any], Any]
) -> Any:
    """Do some work on a video or an id in the model's queue, unless the client leaves first."""
    with ExitStack() as stack:
        if isinstance(source, str):
            task = partial(work, source)
        else:
            video = await Upload.store(source, host.folder)
            stack.callback(video.remove)
            task = partial(video.in_use()(work), video)
        job = stack.enter_context(host.answers.job(task))
        async for _ in host.answers.places(job):
            if await request.is_disconnected():
                raise HTTPException(408, "The client has gone.")
        return job.result()


def api_routes(host: Host) -> APIRouter:
    routes, kind = APIRouter(), QuestionsById if host.by_id else QuestionsWithVideo
    refusals: Any = {
        code: {"model": Refusal, "description": why} for code, why in _REFUSALS.items()
    }

    @routes.get("/health")
    async def health() -> Health:
        """Answers at once while the model is busy, and needs no token."""
        return Health(status="ok", queue=host.gate.queue)

    @routes.post(
        "/ask",
        response_model=Answers,
        responses=refusals,
        openapi_extra={
            "requestBody": {"content": {"multipart/form-data": {"encoding": _ENCODING}}}
        },
        form_limits={"max_files": 3, "max_fields": host.gate.limits.questions + 1000},
    )
    async def ask(request: Request, form: Annotated[kind, File()]) -> Any:  # type: ignore[valid-type]
        """Answer questions about one video. The upload is removed once they are answered."""
        await _refuse_repeated_fields(request)
        asked: Any = form
        records = host.records(asked.question, asked.options, asked.window)
        source = asked.video_id if host.by_id else asked.video
        return await _in_turn(host, request, source, partial(_answers, host, records))

    @routes.post("/find", response_model=Moments, responses=refusals, form_limits={"max_files": 1})
    async def find(request: Request, form: Annotated[Search, File()]) -> Any:
        """Find when a video shows or says something. The upload is removed afterwards."""
        await _refuse_repeated_fields(request)
        work = partial(_moments, host, checked_search(form.text), form.top)
        return await _in_turn(host, request, form.video, work)

    return routes
