"""Cached outputs of a frozen text encoder, in shards of many texts."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from mmvqa.io.cache.store import cache_root, digest, read_entry, share_work, tidy, write_entry

_TEXTS_PER_SHARD = 512


def _key(tokens: np.ndarray) -> int:
    return int.from_bytes(hashlib.blake2b(tokens.tobytes(), digest_size=8).digest(), signed=True)


class TextCache:
    """Maps a text's tokens to its vectors ``[L, C]``, which stay on disk until asked for."""

    def __init__(self, encoder_key: str) -> None:
        self.folder = cache_root() / "texts" / encoder_key
        self._index: dict[int, tuple[Any, int, int]] | None = None

    def _shards(self) -> list[Path]:
        return sorted(self.folder.glob("*.safetensors"))

    def get(self, tokens: np.ndarray) -> np.ndarray | None:
        if self._index is None:
            self._index = {}
            for path in self._shards():
                try:
                    shard = safe_open(path, "np")
                except (OSError, SafetensorError):
                    continue
                values, bounds = shard.get_slice("values"), shard.get_tensor("bounds").tolist()
                places = ((values, start, end) for start, end in pairwise(bounds))
                self._index.update(zip(shard.get_tensor("keys").tolist(), places, strict=True))
        place = self._index.get(_key(tokens))
        return None if place is None else place[0][place[1] : place[2]]

    def fill(
        self,
        texts: Iterable[np.ndarray],
        encode: Callable[[Sequence[np.ndarray]], list[np.ndarray]],
    ) -> None:
        """Encode and store the texts that no valid shard holds."""
        tidy(self.folder)
        missing = {_key(tokens): tokens for tokens in texts}
        for path in self._shards():
            entry = read_entry(path)
            if entry is None:
                path.unlink(missing_ok=True)
                continue
            for key in entry["keys"].tolist():
                missing.pop(key, None)
        # Sorted by length, to save padding; and in one order, so that all ranks cut equal shards.
        keys = sorted(missing, key=lambda key: (len(missing[key]), key))
        cuts = [keys[at : at + _TEXTS_PER_SHARD] for at in range(0, len(keys), _TEXTS_PER_SHARD)]
        shards = {digest([self.folder.name, cut]): cut for cut in cuts}

        def write(name: str) -> None:
            path = self.folder / f"{name}.safetensors"
            if not path.exists():
                vectors = encode([missing[key] for key in shards[name]])
                arrays = {
                    "keys": np.array(shards[name], np.int64),
                    "bounds": np.cumsum([0, *map(len, vectors)]),
                    "values": np.concatenate(vectors),
                }
                write_entry(path, arrays)

        share_work(f"Encoding {len(keys)} texts", list(shards), write)
        self._index = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}
