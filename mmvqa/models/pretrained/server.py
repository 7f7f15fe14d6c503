"""A model on an OpenAI-compatible server, as a reader."""

import base64
import io
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache, cachedmethod

from mmvqa.io.cache.store import digest
from mmvqa.io.journal import Journal
from mmvqa.io.replies.parser import failure
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.openai_client import Client, Content, Endpoint
from mmvqa.models.pretrained.reader import Question, Reader, Reply
from mmvqa.registry import MODELS

_LONG_SIDE = 768


@MODELS.register_module()
class ServerReader(Reader):
    """Sends each question with its frames, as JPEG images. The key is read from OPENAI_API_KEY.

    Args:
        model: Its name on the server.
        endpoint: The server's address. Or a dict of its ``url`` and any of ``timeout``,
            ``retries``, ``parallel`` and ``options``, which are as the flags of those names.
        **kwargs: The arguments of ``Reader``.
    """

    needs_frames = False
    batch_size = 1

    def __init__(self, model: str, endpoint: str | Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        settings = Endpoint(endpoint) if isinstance(endpoint, str) else Endpoint(**endpoint)
        self.client, self.parallel = Client(model, settings, self.max_new_tokens), settings.parallel
        self._images: LRUCache[bytes, str] = LRUCache(256)
        self._shared, self._journal = Lock(), Journal(None)
        self._in_flight: WeakValueDictionary[str, Any] = WeakValueDictionary()

    def describe(self) -> dict[str, Any]:
        return {"kind": "server", "path": self.client.model, "endpoint": self.client.endpoint.url}

    def keep_replies_in(self, journal: Journal) -> None:
        self._journal = journal

    @cachedmethod(lambda self: self._images, lambda _, frame: frame.key, lambda self: self._shared)
    def _jpeg(self, frame: Frame) -> str:
        image, file = frame.image, io.BytesIO()
        image.thumbnail((_LONG_SIDE, _LONG_SIDE))
        image.save(file, "JPEG", quality=90)
        return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"

    def _reply(self, content: Content) -> Reply:
        """No request whose reply is in the journal is sent again, nor two alike at once."""
        client, journal = self.client, self._journal
        key = digest([(client.endpoint.url.rstrip("/"), client.model, client.options), content])
        with self._shared:
            turn = self._in_flight.setdefault(key, Lock())
        with turn:
            if not failure(kept := journal.entries.get(key, "")):
                return Reply(kept)
            reply = client.send(content)
            if journal.path and not failure(reply.text, reply.ending):
                journal.add({key: reply.text})
            return reply

    def generate(self, frames: Sequence[Frame], questions: Sequence[Question]) -> list[Reply]:
        images = [{"type": "image_url", "image_url": {"url": self._jpeg(f)}} for f in frames]
        return [self._reply([*images, {"type": "text", "text": q.prompt}]) for q in questions]
