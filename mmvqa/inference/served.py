"""Asking a model on a server about frames."""

import base64
import io
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from cachetools import LRUCache

from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.errors import UserError
from mmvqa.inference.answerer import Answerer, ModelInput
from mmvqa.inference.questions import Options, Video, as_records, check_video
from mmvqa.inference.replying import frames_pipeline, kept_frames, read_reply
from mmvqa.inference.server import Content, Endpoint, Server
from mmvqa.io.cache.videos import warn_of_flaws
from mmvqa.io.journal import Journal
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span
from mmvqa.models.pretrained.frames import Frame

_LONG_SIDE = 768


def _has_letters(record: Record) -> bool:
    return 0 < len(record.options or ()) <= len(ascii_uppercase)


def prompt(record: Record) -> str:
    """Return the text that follows the frames. It is the same with no frames."""
    question, options = record.question[:1].upper() + record.question[1:], record.options or ()
    if not options:
        return f"{question} Answer with a single word or phrase."
    if not _has_letters(record):
        return "\n".join([question, *options, "Answer with one option's text."])
    listed = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, options, strict=False))
    return "\n".join([question, *listed, "Answer with the option's letter."])


class ServerAnswerer(Answerer):
    """Sends each question with its kept frames, as JPEG images."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._images: LRUCache[bytes, str] = LRUCache(256)

    def _image(self, frame: Frame) -> dict[str, Any]:
        if frame.key not in self._images:
            image, file = frame.image, io.BytesIO()
            image.thumbnail((_LONG_SIDE, _LONG_SIDE))
            image.save(file, "JPEG", quality=90)
            encoded = base64.b64encode(file.getvalue()).decode()
            self._images[frame.key] = f"data:image/jpeg;base64,{encoded}"
        return {"type": "image_url", "image_url": {"url": self._images[frame.key]}}

    def _message(self, own: ModelInput) -> Content:
        images = [self._image(Frame.of(pixels)) for pixels in kept_frames(own)]
        return [*images, {"type": "text", "text": prompt(own.sample.record)}]

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction | None]:
        replies = self.server.replies(list(map(self._message, inputs)))
        return [
            None if reply is None else read_reply(own, reply, _has_letters(own.sample.record))
            for own, reply in zip(inputs, replies, strict=True)
        ]


class ServedInferencer:
    """Stands in for ``VideoQAInferencer`` in ``mmvqa ask --endpoint``."""

    def __init__(self, model: str, endpoint: Endpoint, frames: int) -> None:
        self.pipeline = frames_pipeline(frames)
        self.answerer = ServerAnswerer(Server(model, endpoint, Journal(None)))
        settings = {"served": [model, endpoint.url, dict(endpoint.options), frames]}
        self.loaded = LoadedModel(model, None, {"model": settings, "features": None})

    def __call__(
        self,
        video: Video,
        question: Sequence[str],
        options: Options | None = None,
        *,
        window: Span | None = None,
        batch_size: int = 16,
    ) -> dict[str, list[Any]]:
        records, found = as_records(video, question, options, None, window), []
        check_video(str(video))
        warn_of_flaws([Path(str(video))])
        for start in range(0, len(records), batch_size):
            part = records[start : start + batch_size]
            items = [self.pipeline({"record": own, "filename": own.video}) for own in part]
            failures = self.answerer.server.failures
            failures.clear()
            answers = self.answerer.answer(
                [ModelInput(item["data_samples"], item["inputs"]) for item in items]
            )
            if failures:
                raise UserError(f"A request failed: {failures.most_common(1)[0][0]}")
            found += [asdict(answer) for answer in answers if answer]
        return {"predictions": found}
