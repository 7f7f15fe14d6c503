"""The keys of the first form of a table's ``.partial`` file, whose answers are still reused."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.devices import INT8
from mmvqa.inference.store import AnswerStore
from mmvqa.io.cache.store import digest
from mmvqa.io.files import file_stamp
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record

_FIRST_WRITTEN = "first_written"
_ROTATIONS = [{"type": "mmvqa.Rotations"}]


def _in_float32(part: Any) -> Any:
    """That was the default wherever int8 is now."""
    if isinstance(part, Mapping):
        found = {key: _in_float32(value) for key, value in part.items()}
        return found | {"dtype": "float32"} if found.get("dtype") == INT8 else found
    return type(part)(map(_in_float32, part)) if isinstance(part, list | tuple) else part


def _config(loaded: LoadedModel) -> Mapping[str, Any]:
    config = loaded.config if loaded.options.dtype else _in_float32(loaded.config)
    model = config["model"]
    reader = model.get("reader") or {}
    if loaded.by_name and loaded.repairs == _ROTATIONS and "name" in reader:
        # Today's default for a chat model, which changes no open question's answer.
        plain = model | {"reader": {key: reader[key] for key in reader.keys() - {"choice"}}}
        return {key: config[key] for key in config.keys() - {"repairs"}} | {"model": plain}
    if reader.keys() != {"type", "model", "endpoint"} or not isinstance(reader["endpoint"], dict):
        return config
    server = reader["endpoint"]
    served = [reader["model"], server["url"], server.get("options"), model["num_frames"]]
    return {"model": {"served": served}, "features": None}


class OldAnswers:
    """The old keys left out most of a model's files, so they count only if none is newer."""

    def __init__(self, store: AnswerStore) -> None:
        journal, loaded = store.journal, store.loaded
        self.store, self.model = store, None
        if not journal.entries or journal.path is None or loaded.repairs not in ([], _ROTATIONS):
            return
        if _FIRST_WRITTEN not in journal.entries:
            journal.add({_FIRST_WRITTEN: journal.path.stat().st_mtime})
        written = journal.entries[_FIRST_WRITTEN]
        if all(file.stat().st_ctime <= written for file in loaded.weight_files):
            stamps = [file_stamp(Path(file)) for file in (loaded.name, *loaded.feature_files)]
            self.model = digest([_config(loaded), stamps])

    def migrate(self, video: str, records: Mapping[str, Record]) -> None:
        """Store the old answers to some questions about a video, under their keys of today."""
        entries, found = self.store.journal.entries, []
        for key, record in records.items() if self.model else ():
            source = self.model, video, file_stamp(Path(video)), record.window
            old = entries.get(digest([source, (record.question, record.options)]))
            if old and not (record.options and self.store.loaded.repairs):
                found.append((key, Prediction(**old)))
        self.store.add(found)
