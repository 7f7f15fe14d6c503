"""The routes that programs call."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import APIRouter, File, HTTPException, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field, Json, WithJsonSchema, field_validator

from mmvqa.app.host import Host, video_notes
from mmvqa.app.uploads import Upload
from mmvqa.errors import UserError
from mmvqa.inference.text_notes import text_notes
from mmvqa.io.predictions import Prediction, dump_row
from mmvqa.io.records import Record, Span

# For a field with a media type, as Json has, the docs page would offer to choose a file.
_TEXT = WithJsonSchema({"type": "string"})
# Or it would join the questions into one, with commas.
_REPEATED = {"multipart/form-data": {"encoding": {"question": {"style": "form", "explode": True}}}}


class Questions(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt field must not change an answer.

    question: list[str] = Field(description="Repeat the field for more.", examples=[["who is it?"]])
    options: Annotated[Json[list[str] | list[list[str]] | None], _TEXT] = Field(
        None,
        description='As JSON: `["tea", "coffee"]` for all questions, or a list for each.',
        examples=[""],
    )
    window: Annotated[Json[Span | None], _TEXT] = Field(
        None, description="As JSON: `[2, 5.5]` reads only those seconds.", examples=[""]
    )


class QuestionsById(Questions):
    """For a model that reads precomputed features."""

    video_id: str = Field(description="The video's id in the server's feature files.")


class QuestionsWithVideo(Questions):
    """A video and its questions."""

    video: UploadFile = Field(description="The file itself: no path and no URL.")

    @field_validator("video", mode="before")
    @classmethod
    def _refuse_text(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError("upload the file itself, since the server reads no path and no URL")
        return value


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


class Health(BaseModel):
    status: str
    queue: int = Field(description="The requests that are being uploaded, waiting or answered.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and how to fix it.")


_REFUSALS = {
    400: "The form is malformed, or has two files.",
    401: "The server has a token, and the request lacks it.",
    403: "The request comes from another site's page, or names another host.",
    408: "The upload stalled.",
    413: "The upload is too large.",
    422: "The file is no video, or a question does not suit the model.",
    503: "The queue is full, or the server is stopping.",
    507: "The server's disk is full.",
}


def _answers(host: Host, video: Upload | str, records: list[Record]) -> dict[str, Any]:
    if isinstance(video, str):
        name, notes, predictions = video, [], host.predict(video, records)
    else:
        try:
            name, notes = video.name, video_notes(video)
            predictions = host.predict(str(video.path), records)
        except UserError as error:
            raise UserError(video.renamed(error)) from None
    notes += [note for record in records for note in text_notes(host.ask.model, record)]
    named = (replace(record, video=name) for record in records)
    return {"predictions": list(map(dump_row, predictions, named)), "warnings": notes}


async def _ask(host: Host, request: Request, form: QuestionsById | QuestionsWithVideo) -> Any:
    fields = await request.form()
    if repeated := [key for key in fields if key != "question" and fields.getlist(key)[1:]]:
        raise UserError(f"Give `{repeated[0]}` once. Only `question` may be repeated.")
    records = host.records(form.question, form.options, form.window)
    with ExitStack() as stack:
        video: Upload | str
        if isinstance(form, QuestionsById):
            video = form.video_id
        else:
            video = await Upload.store(form.video, host.folder)
            stack.callback(video.remove)
        job = stack.enter_context(host.answers.job(lambda: _answers(host, video, records)))
        async for _ in host.answers.places(job):
            if await request.is_disconnected():
                raise HTTPException(408, "The client has gone.")
        return job.result()


def api_routes(host: Host) -> APIRouter:
    routes, kind = APIRouter(), QuestionsById if host.by_id else QuestionsWithVideo

    @routes.get("/health")
    async def health() -> Health:
        """Answers at once while the model is busy, and needs no token."""
        return Health(status="ok", queue=host.gate.queue)

    @routes.post(
        "/ask",
        response_model=Answers,
        responses={code: {"model": Refusal, "description": why} for code, why in _REFUSALS.items()},
        openapi_extra={"requestBody": {"content": _REPEATED}},
        form_limits={"max_files": 1, "max_fields": host.gate.limits.questions + 1000},
    )
    async def ask(request: Request, form: Annotated[kind, File()]) -> Any:  # type: ignore[valid-type]
        """Answer questions about one video. The upload is removed once they are answered."""
        return await _ask(host, request, form)

    return routes
