"""Uploaded videos. Each has a folder of its own, whose name no request chooses."""

import asyncio
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from fastapi import HTTPException, UploadFile

from mmvqa.errors import UserError
from mmvqa.io.cache.store import private_cache
from mmvqa.messages import printable

MAX_KEPT = 16
"""How many videos are kept for open pages. The one that was used longest ago makes room."""

IDLE_SECONDS = 3600

LEFT_SECONDS = 300
"""How long a video outlasts its page, which cannot tell whether it is closed or reloaded."""

_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,8}\Z")


@dataclass(frozen=True)
class Upload:
    """A video, by the ``name`` that its sender gave it. Work on it stops once it is ``removed``."""

    name: str
    path: Path
    removed: Event = field(default_factory=Event)

    @classmethod
    async def store(cls, file: UploadFile, root: Path) -> "Upload":
        name = file.filename or "video"
        suffix = _SUFFIX.search(name)  # FFmpeg knows some formats by it alone.
        key = secrets.token_hex(16)  # As the file's name too, which no subtitles can then share.
        upload = cls(name, root / key / f"{key}{suffix[0] if suffix else ''}")
        try:
            upload.path.parent.mkdir()
            with upload.path.open("wb") as copy:
                await asyncio.to_thread(shutil.copyfileobj, file.file, copy)
        except OSError as error:
            upload.remove()
            reason = f"The server cannot store the upload: {error.strerror}."
            raise HTTPException(507, reason) from error
        return upload

    @property
    def id(self) -> str:
        return self.path.parent.name

    @property
    def preview(self) -> Path:
        return self.path.with_name("preview.webm")

    def renamed(self, message: object) -> str:
        """Return a message as its sender understands it, who knows nothing of the folder."""
        named = str(message).replace(printable(self.path, 1000), printable(self.name))
        return named.replace(f"{printable(self.path.parent, 1000)}{os.sep}", "")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep all that is cached of it in its own folder, and name it in a mistake."""
        try:
            with private_cache(self.path.with_name("cache")):
                yield
        except UserError as error:
            raise UserError(self.renamed(error)) from error
        finally:
            if self.removed.is_set():  # The work may have made its folder anew.
                self.remove()

    def remove(self) -> None:
        self.removed.set()
        shutil.rmtree(self.path.parent, ignore_errors=True)


class KeptUploads:
    """The videos of open pages. A page that crashes cannot say that it is done with its own."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Upload, asyncio.TimerHandle]] = {}

    def keep(self, upload: Upload, is_left: bool = False) -> None:
        if earlier := self._kept.pop(upload.id, None):
            earlier[1].cancel()
        seconds = LEFT_SECONDS if is_left else IDLE_SECONDS
        timer = asyncio.get_running_loop().call_later(seconds, self.remove, upload.id)
        self._kept[upload.id] = upload, timer
        if len(self._kept) > MAX_KEPT:
            self.remove(next(iter(self._kept)))

    def get(self, key: str) -> Upload:
        if key not in self._kept:
            raise HTTPException(
                410,
                "The server no longer has this video: it was restarted, or the video went unused. "
                "Choose the file again. Its answers stay.",
            )
        self.keep(upload := self._kept[key][0])
        return upload

    def remove(self, key: str) -> None:
        if kept := self._kept.pop(key, None):
            kept[1].cancel()
            kept[0].remove()

    def clear(self) -> None:
        for key in list(self._kept):
            self.remove(key)
