"""The store of answers. Each is kept when it arrives, under a key of all that it depends on."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.config.splits import innermost
from mmvqa.config.toolboxes import full_name
from mmvqa.features.search import TEXT_MODEL
from mmvqa.features.speech import SPEECH_MODEL
from mmvqa.io.cache.store import digest
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.files import file_stamp, files_under
from mmvqa.io.journal import Journal
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.subtitles import SubtitleFinder
from mmvqa.models.pretrained.hub import hub_name, weights_key
from mmvqa.models.pretrained.reader import Reply, prediction_of
from mmvqa.structures.answerer import Answerer, ModelInput, briefly

REPLIES = "replies.jsonl"
"""The store's name in a folder of results."""
_FIELDS = Prediction.__slots__


def _model_key(loaded: LoadedModel) -> str | None:
    """Return a name for a model's weights and settings, or None if they cannot be told."""
    reader = loaded.reader
    if (code := reader.fingerprint() if reader else "") is None:
        return None
    config = loaded.config
    weights = [(str(file), fingerprint(file)) for file in loaded.weight_files]
    # Features can be too large to read through.
    features = [file_stamp(file) for path in loaded.feature_files for file in files_under(path)]
    settings = config["model"], config["features"], innermost(config["dataset"]).get("pipeline")
    prompts = reader and (reader.prompt, reader.choice_prompt, reader.letter_prompt, reader.choice)
    return digest([loaded.name, code, weights, features, settings, prompts, *loaded.repairs])


def answer_key(model: str | None, record: Record, footage: object) -> str:
    """``footage`` stands for what the model sees."""
    return digest([model, record.question, record.options, footage])


class Footage:
    """Says what stands for a question's part of a video file, and for its text."""

    def __init__(self, dataset: Any) -> None:
        steps = innermost(dataset).get("pipeline") or ()
        paths = (step["path"] for step in steps if full_name(step) == "mmvqa.LoadSubtitles")
        self.subtitles = next(map(SubtitleFinder, paths), None)
        named = {full_name(step): step for step in steps}
        models = (
            [named["mmvqa.LoadSpeech"].get("model", SPEECH_MODEL)]
            if "mmvqa.LoadSpeech" in named
            else []
        )
        if (search := named.get("mmvqa.SearchFrames", {})).get("matcher") and (
            models or self.subtitles
        ):
            models.append(search.get("text_model") or TEXT_MODEL)
        self.text_models = [weights_key(**hub_name(name)) for name in models]

    def __call__(self, video: str | Path | None, record: Record) -> object:
        """With no file, the video has features."""
        source = record.video if video is None else fingerprint(Path(video))
        source = digest([source, self.text_models]) if self.text_models else source
        if self.subtitles and (file := self.subtitles.find(record, video)):
            return source, record.window, record.spans, fingerprint(file), record.subtitle_offset
        return source, record.window, record.spans


class AnswerStore:
    """One model's answers in a journal.

    Attributes:
        model: The part of each key that stands for the model.
        reused: How many answers have come from the journal.
    """

    def __init__(self, journal: Journal, loaded: LoadedModel) -> None:
        self.journal, self.loaded, self.model, self.reused = journal, loaded, _model_key(loaded), 0
        self.footage_in = Footage(loaded.config["dataset"])
        if loaded.reader is not None:
            loaded.reader.keep_replies_in(journal)

    def key(self, record: Record, footage: object) -> str:
        return answer_key(self.model, record, footage)

    def get(self, key: str, record: Record) -> Prediction | None:
        if (fields := self.journal.entries.get(key)) is None:
            return None
        self.reused += 1
        found = Prediction(**fields | {"id": record.id})
        found.video, found.question = record.video, record.question
        found.span = found.span and (found.span[0], found.span[1])
        found.moments = found.moments and [(start, end, s) for start, end, s in found.moments]
        found.quotes = found.quotes and [(start, end, text) for start, end, text in found.quotes]
        found.clip_times = found.clip_times and [(start, end) for start, end in found.clip_times]
        if found.reply is None or self.loaded.reader is None or self.loaded.repairs:
            return found
        # The reply is what counts, and the parser may have improved since it was stored.
        reply = Reply(found.reply, "truncated" if found.error else "stop")
        now = prediction_of(self.loaded.reader, record, reply)
        answer, index = now.prediction, now.prediction_index
        if (answer, index) == (found.prediction, found.prediction_index):
            return found
        return replace(found, prediction=answer, prediction_index=index, top=None)

    def add(self, answers: Iterable[tuple[str, Prediction]]) -> None:
        """Keep all but those that failed with nothing to show, which are to be asked again."""
        kept = {
            key: {name: value for name in _FIELDS if (value := getattr(answer, name)) is not None}
            for key, answer in answers
            if not answer.error or answer.prediction
        }
        if kept and self.model is not None:
            self.journal.add(kept)


class StoredAnswerer(Answerer):
    """Asks a model only what the store lacks. A video is known by the clips that it is shown."""

    def __init__(self, model: Answerer, store: AnswerStore) -> None:
        self.model, self.store = model, store
        self._hashes = WeakIdKeyDictionary()

    def _hash(self, clips: Tensor) -> object:
        if clips not in self._hashes:
            content = hashlib.sha256(clips.contiguous().numpy().data).hexdigest()
            self._hashes[clips] = content, list(clips.shape)
        return self._hashes[clips]

    def _key(self, asked: ModelInput, brief: bool) -> str:
        sample = asked.sample
        footage = sample.get("footage") or (
            *(self._hash(asked.clips), asked.keep),
            *(sample.clip_times, sample.get("frame_times"), sample.get("scored"), brief),
            *(sample.get("frame_spans"), sample.get("subtitles")),
            *([evidence.read_spans] if (evidence := sample.get("evidence")) else ()),
        )
        return self.store.key(sample.record, footage)

    def _answer(self, inputs: Sequence[ModelInput], brief: bool) -> list[Prediction]:
        keys = [self._key(asked, brief) for asked in inputs]
        found: Any = list(map(self.store.get, keys, (asked.sample.record for asked in inputs)))
        if rows := [row for row, answer in enumerate(found) if answer is None]:
            new = self.model.answer([inputs[row] for row in rows])
            for row, answer in zip(rows, new, strict=True):
                found[row] = briefly(answer) if brief else answer
            self.store.add((keys[row], found[row]) for row in rows)
        return found

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        return self._answer(inputs, False)

    def answer_briefly(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        return list(map(briefly, self._answer(inputs, True)))

    def shortcut_guesses(self, inputs: Sequence[ModelInput]) -> dict[str, list[Prediction]]:
        return self.model.shortcut_guesses(inputs)
