"""The ways of asking a model that are tried, and what it says in each."""

import copy
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from mmvqa.audit.probing.prober import draw_donors
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.config.splits import Split, changed, innermost
from mmvqa.config.toolboxes import full_name
from mmvqa.errors import UserError
from mmvqa.inference.store import AnswerStore, StoredAnswerer
from mmvqa.io.cache.store import private_cache
from mmvqa.io.journal import Journal
from mmvqa.io.predictions import Prediction, require_finite
from mmvqa.io.records import Record, rows_by_video
from mmvqa.io.replies.parser import REQUEST_FAILED
from mmvqa.models.pretrained.hub import HubModel
from mmvqa.models.repairs.base import wrapped
from mmvqa.progress import progress
from mmvqa.structures import VQADataSample
from mmvqa.structures.answerer import Answerer, ModelAnswerer, ModelInput
from mmvqa.structures.rotations import rotated, rotations

Repairs = Sequence[Mapping[str, Any]]

_LEAST, _MOST = 8, 16  # The questions of a batch.
_TIMED_BATCHES = 2


def _twin(module: Any, **changes: Any) -> Any:
    """Return a module with the same weights, and other attributes."""
    twin = copy.copy(module)
    twin._modules = dict(module._modules)
    for name, value in changes.items():
        setattr(twin, name, value)
    return twin


def with_even_frames(loaded: LoadedModel) -> LoadedModel:
    """Return a zero-shot model that looks for no evidence."""
    config, even = loaded.config, {"matcher": None, "num_frames": loaded.model.num_frames}
    steps = innermost(config["dataset"])["pipeline"]
    steps = [step | even if full_name(step) == "mmvqa.SearchFrames" else step for step in steps]
    parts = {"model": config["model"] | {"evidence": None}}
    parts["dataset"] = changed(config["dataset"], pipeline=steps)
    return replace(loaded, model=_twin(loaded.model, matcher=None), config=config | parts)


def with_choice(loaded: LoadedModel, choice: str) -> LoadedModel:
    """Return a zero-shot model that answers multiple choice in another way."""
    settings = loaded.config["model"]
    settings = settings | {"reader": settings["reader"] | {"choice": choice}}
    model = _twin(loaded.model, reader=_twin(loaded.reader, choice=choice))
    return replace(loaded, model=model, config=loaded.config | {"model": settings})


def _key(record: Record, scored: bool) -> tuple[Any, ...]:
    return record.id, record.video, record.question, record.options, scored


@dataclass
class _Recorder(Answerer):
    """Answers from memory, and asks the model only what it has not yet been asked."""

    model: Answerer | None
    known: dict[tuple[Any, ...], Prediction] = field(default_factory=dict)
    asked: int = 0

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        self.asked += len(inputs)
        keys = [_key(asked.sample.record, asked.sample.get("scored", False)) for asked in inputs]
        lacking = {key: a for key, a in zip(keys, inputs, strict=True) if key not in self.known}
        if lacking and self.model is not None:
            require_finite(found := self.model.answer(list(lacking.values())))
            self.known |= dict(zip(lacking, found, strict=True))
        return [self.known[key] for key in keys]


class Trial:
    """One way of asking a model. Each question is asked once, whatever repairs are then tried.

    Args:
        loaded: The model, without repairs.
        split: The questions.
        journal: The store of answers.
        like: A trial that answers open questions as this one does.
    """

    def __init__(
        self, loaded: LoadedModel, split: Split, journal: Journal, like: "Trial | None" = None
    ) -> None:
        self.loaded, self.split, self.records = loaded, split, split.records
        self._stored = StoredAnswerer(ModelAnswerer(loaded.model), AnswerStore(journal, loaded))
        self._recorder = _Recorder(self._stored)
        if like is not None:
            known = like._recorder.known.items()
            self._recorder.known = {key: a for key, a in known if not key[3]}

    @property
    def shows_options(self) -> bool:
        return self.loaded.reader is not None and self.loaded.reader.choice == "letter"

    @cached_property
    def _pipeline(self) -> Any:
        return self.loaded.pipeline()[0]

    def _input(self, record: Record) -> ModelInput:
        file = self.split.videos[record.video]
        item = self._pipeline({"record": record, "filename": file and str(file)})
        return ModelInput(item["data_samples"], item["inputs"])

    def _batches(self, records: Sequence[Record]) -> Iterator[list[Record]]:
        batch: list[Record] = []
        for rows in rows_by_video(records).values():
            for row in rows:
                batch.append(records[row])
                if len(batch) >= (_LEAST if row == rows[-1] else _MOST):
                    yield batch
                    batch = []
        yield from [batch] * bool(batch)

    def _ask(self, label: str, records: Sequence[Record], ask: Any) -> list[Prediction]:
        found: dict[str, Prediction] = {}
        with progress(label, len(records)) as show:
            for batch in self._batches(records):
                answers = ask(list(map(self._input, batch)))
                found |= {record.id: a for record, a in zip(batch, answers, strict=False)}
                show(len(found))
        return [found[record.id] for record in records]

    def _require_replies(self) -> None:
        errors = (answer.error or "" for answer in self._recorder.known.values())
        if failed := [error for error in errors if error.startswith(REQUEST_FAILED)]:
            raise UserError(
                f"{len(failed):,} requests failed, so the repairs cannot be compared. The same "
                f"command asks for those alone. {failed[0]}"
            )

    def run(self, label: str) -> "Trial":
        """Ask every question, and in every rotation if the model is shown the options."""

        def ask(inputs: list[ModelInput]) -> list[Prediction]:
            turns = (rotations(a.sample.record) if self.shows_options else () for a in inputs)
            turned = [rotated(a, n) for a, steps in zip(inputs, turns, strict=True) for n in steps]
            return self._recorder.answer(inputs + turned)

        self._ask(label, self.records, ask)
        self._require_replies()
        return self

    def take_scores(self, scored: Sequence[Prediction]) -> None:
        """Remember another trial's answers by likelihood, which ``AddLikelihood`` asks for."""
        keys = (_key(record, True) for record in self.records)
        self._recorder.known |= dict(zip(keys, scored, strict=True))

    def answers(self, repairs: Repairs = (), steps: int = 0) -> list[Prediction]:
        """Return the answers that some repairs would give, from memory."""
        samples = (VQADataSample(record=record, clip_times=None) for record in self.records)
        inputs = [ModelInput(sample, torch.empty(0)) for sample in samples]
        inputs = [rotated(a, steps * (steps in rotations(a.sample.record))) for a in inputs]
        return list(wrapped(_Recorder(None, self._recorder.known), repairs).answer(inputs))

    def check_premises(self, repairs: Repairs) -> tuple[list[Prediction], list[Prediction]]:
        """Return the answers with the right videos, and with each question about another one."""
        donors = draw_donors([record.video for record in self.records]) or []
        foreign = [
            replace(record, video=self.records[donor].video, window=self.records[donor].window)
            for record, donor in zip(self.records, donors, strict=True)
        ]
        ask = wrapped(self._recorder, repairs).answer
        found = self._ask("Checking premises", self.records, ask)
        others = self._ask("Asking about other videos", foreign, ask)
        self._require_replies()
        return found, others

    def cost(self, repairs: Repairs) -> tuple[float, float]:
        """Return the seconds and the model's answers for each question, over a few videos."""
        for module in self.loaded.model.modules():
            if isinstance(module, HubModel):
                module.forget()
        # A server's replies come from the store, so its time says nothing.
        recorder, start, count = _Recorder(ModelAnswerer(self.loaded.model)), time.monotonic(), 0
        batches = list(self._batches(self.records))
        for batch in batches[:: -(-len(batches) // _TIMED_BATCHES)]:
            inputs = list(map(self._input, batch))
            with TemporaryDirectory() as empty, private_cache(Path(empty)):  # As for a new video.
                count += len(wrapped(recorder, repairs).answer(inputs))
        return (time.monotonic() - start) / count, recorder.asked / count
