"""Uploaded videos. Each has a folder of its own, whose name no request chooses."""

import asyncio
import re
import secrets
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from fastapi import HTTPException, UploadFile

from mmvqa.messages import printable

MAX_KEPT = 16
"""How many videos are kept for open pages. The one that was used longest ago makes room."""

IDLE_SECONDS = 3600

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
        upload = cls(name, root / secrets.token_hex(16) / f"video{suffix[0] if suffix else ''}")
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
        return str(message).replace(printable(self.path, 1000), printable(self.name))

    def remove(self) -> None:
        self.removed.set()
        shutil.rmtree(self.path.parent, ignore_errors=True)


class KeptUploads:
    """The videos of open pages. A page that crashes cannot say that it is done with its own."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Upload, asyncio.TimerHandle]] = {}

    def keep(self, upload: Upload) -> None:
        if earlier := self._kept.pop(upload.id, None):
            earlier[1].cancel()
        timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.remove, upload.id)
        self._kept[upload.id] = upload, timer
        if len(self._kept) > MAX_KEPT:
            self.remove(next(iter(self._kept)))

    def get(self, key: str) -> Upload:
        if key not in self._kept:
            raise HTTPException(
                410,
                "The server no longer has this video: it was restarted, or the video went unused. "
                "Upload it again.",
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
