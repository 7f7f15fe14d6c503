"""A vision tower's outputs for single frames, in the cache."""

import weakref
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.io.cache.store import cache_root, digest, read_entry, write_entry
from mmvqa.models.pretrained.hub import weights_key


class StoredTower:
    """Keeps them for a ``HubReader``, under a key of all that decides them."""

    def __init__(self, reader: Any) -> None:
        self._reader = weakref.proxy(reader)  # A cycle would keep its weights in memory.

    @cached_property
    def _key(self) -> object:
        reader = self._reader
        kind = "video" if getattr(reader, "reads_video", False) else "image"
        settings = getattr(reader.processor, f"{kind}_processor").to_dict()
        # Another program's adapters may be on the tower. Ours are not.
        adapter = reader.adapter and not reader.adapter.get("trained") and reader.adapter["name"]
        weights = weights_key(reader.name, reader.revision), adapter and weights_key(adapter, None)
        code = type(reader).__qualname__, reader.fingerprint(), version("transformers")
        return digest([weights, code, kind, settings])

    def _path(self, frame: bytes) -> Path:
        model = self._reader.model
        device = model.device.type
        mixed = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device)
        folder = digest([self._key, model.dtype, self._reader.is_int8, device, mixed])
        return cache_root() / "towers" / folder / f"{digest(frame.hex())}.safetensors"

    def read(self, frame: bytes) -> Tensor | None:
        if (entry := read_entry(self._path(frame))) is None:
            return None
        model = self._reader.model
        return torch.from_numpy(entry["bytes"]).view(model.dtype).to(model.device)

    def write(self, frame: bytes, tokens: Tensor) -> None:
        """NumPy has no bfloat16, so an entry holds bytes."""
        if tokens.dtype == self._reader.model.dtype:
            with suppress(UserError):  # The cache may be read-only.
                raw = tokens.detach().cpu().contiguous().view(torch.uint8).numpy()
                write_entry(self._path(frame), {"bytes": raw})
