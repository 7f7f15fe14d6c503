"""Putting the audited questions to every model."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from mmengine.dataset import Compose
from tqdm import tqdm

from mmvqa.audit.data.scene_features import SceneSource
from mmvqa.audit.data.splits import AuditData
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.probing.decoding import SharedDecoding, index_of, turns
from mmvqa.audit.probing.prober import Prober, count_requests
from mmvqa.audit.report.phrases import many
from mmvqa.checkpoints.loading import LoadedModel
from mmvqa.config.prepare import cache_texts, load_videos, texts_of
from mmvqa.config.splits import build_dataset, changed
from mmvqa.datasets.base import records_of
from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.features.index import FrameIndex
from mmvqa.inference.questions import check_questions
from mmvqa.inference.store import AnswerStore, StoredAnswerer
from mmvqa.io.journal import Journal
from mmvqa.io.records import Record
from mmvqa.io.video.frame_times import frame_times
from mmvqa.messages import printable
from mmvqa.progress import progress
from mmvqa.structures.answerer import Answerer, ModelAnswerer

_TIMED_SECONDS = 10


@dataclass
class Asked:
    """Each model's answers, and what each failed at: its ``requests`` and ``questions``.

    ``index`` is that of the first model that searches one.
    """

    answers: dict[str, Answers] = field(default_factory=dict)
    failures: dict[str, dict[str, Any]] = field(default_factory=dict)
    index: FrameIndex | None = None


@dataclass
class _Runnable:
    """A model, and what makes its input of a question."""

    answerer: Answerer
    pipeline: Compose
    loaded: LoadedModel
    wrapped: Callable[[Record], Any] | None = None

    @property
    def decodes(self) -> bool:
        return not self.loaded.config["features"]

    def move(self, device: object) -> None:
        self.loaded.model.to(device)

    def remembering(self) -> AbstractContextManager[None]:
        return self.loaded.model._remembering() if self.loaded.is_zero_shot else nullcontext()

    def prober(self, data: AuditData) -> Prober:
        records, videos = data.audited.records, data.audited.videos

        def item(row: int) -> Any:
            record, path = records[row], videos[records[row].video]
            if self.wrapped:
                return self.wrapped(record)
            found = self.pipeline({"record": record, "filename": path and str(path)})
            if index and path:  # Where a probe moves the clips, these move with them.
                sample = found["data_samples"]
                track = index.track(path, record.window, frame_times(path))
                sample.clip_vectors = track.at(sample.frame_times)
            return found

        index = index_of(self.pipeline)
        by_video, reader = self.decodes and self.loaded.is_zero_shot, self.loaded.reader
        sees_options = not reader or reader.choice == "letter"
        frames = self.loaded.model.num_frames if by_video and index else None
        return Prober(self.answerer, records, item, by_video, sees_options, frames)


def _prepare(loaded: LoadedModel, data: AuditData, journal: Journal) -> _Runnable:
    """Prepare a model's inputs. A wrapper may leave out some questions, and so does the audit."""
    loaded.model.to(local_device())  # Its extractors run where it does.
    (pipeline, source), settings = loaded.pipeline(), loaded.config["model"]
    loaded.model.to("cpu")
    load_videos(source, {"test": data.audited})
    cache_texts(settings, texts_of(settings, data.audited.records))
    # The store is inside the repairs, whose rotations are those of a probe too.
    store = AnswerStore(journal, loaded.unrepaired())
    answerer = loaded.answerer(StoredAnswerer(ModelAnswerer(loaded.model), store))
    runnable = _Runnable(answerer, pipeline, loaded)
    if wrapper := data.wrappers.get(loaded.name):
        dataset = build_dataset(changed(wrapper, pipeline=[pipeline]))
        rows = {record.id: row for row, record in enumerate(records_of(dataset))}
        runnable.wrapped = lambda record: dataset[rows[record.id]]
        if not (kept := [record for record in data.audited.records if record.id in rows]):
            raise UserError(f"The dataset of {loaded.name} keeps none of the audited questions.")
        data.keep(kept)
    return runnable


def _announce(models: Mapping[str, LoadedModel], data: AuditData, journal: Journal) -> None:
    count, lines = count_requests(data.audited.records), []
    for name, model in models.items():
        if url := model.describe().get("endpoint"):
            more = ", and more for its repairs" * bool(model.repairs)
            lines.append(f"{name}: up to {count:,} requests to {url}{more}.")
    if journal.entries:
        lines.append(f"Going on from {journal.path}. What it holds is not asked again.")
    elif lines:
        lines.append(f"Replies are kept in {journal.path}, and none is asked for twice.")
    for line in lines:
        print(printable(line, 2000), file=sys.stderr, flush=True)


class _Forecast:
    """Says once how long is left: by the pace of the first probes, and what comes ``after``."""

    def __init__(self, total: int, after: Callable[[], float]) -> None:
        self.total, self.after, self.done, self.is_said = total, after, 0, False
        self.first: tuple[float, int] | None = None

    def add(self, questions: int) -> None:
        now = monotonic()
        self.done = done = self.done + questions
        self.first = self.first or (now, done)  # The first step also warms the models up.
        start, before = self.first
        if not self.is_said and now - start >= _TIMED_SECONDS and before < done < self.total:
            self.is_said, seconds = True, (now - start) / (done - before) * (self.total - done)
            minutes = many(max(round((seconds + self.after()) / 60), 1), "more minute")
            above_the_bar = tqdm.write if sys.stderr.isatty() else print
            above_the_bar(f"The audit will take about {minutes}.", file=sys.stderr)


def _probe_apart(
    name: str, model: _Runnable, data: AuditData, forecast: _Forecast | None
) -> Prober:
    """Ask a model of features. It has the device to itself, since a GPU may not hold them all."""
    prober, done = model.prober(data), 0
    model.move(local_device())
    with progress(f"Probing {name}", len(prober.records)) as show:
        for size in prober.ask(range(len(prober.records))):
            show(done := done + size)
            if forecast:
                forecast.add(size)
    model.move("cpu")
    return prober


def _probe_together(
    models: Mapping[str, _Runnable], data: AuditData, forecast: _Forecast
) -> dict[str, Prober]:
    """Ask the models that read frames, a few videos at a time."""
    records, done = data.audited.records, 0
    probers = {name: model.prober(data) for name, model in models.items()}
    decoding = SharedDecoding([model.pipeline for model in models.values()])
    donors = next(iter(probers.values())).donors
    for model in models.values():
        model.move(local_device())
    with progress(f"Probing {', '.join(models)}", len(records) * len(models)) as show:
        for rows in turns(records):
            wanted = [donors[row] for row in rows] + rows if donors else rows
            decoding.prepare([records[row] for row in wanted], data.audited.videos)
            for name, prober in probers.items():
                with models[name].remembering():
                    for size in prober.ask(rows):
                        show(done := done + size)
            forecast.add(len(rows) * len(models))
    for model in models.values():
        model.move("cpu")
    return probers


def _leave_out_failed(asked: Asked, probers: Mapping[str, Prober], data: AuditData) -> None:
    """Drop the questions whose request failed, for all models, so that they stay paired."""
    records, failed = data.audited.records, set[int]()
    for name, prober in probers.items():
        if not prober.failures:
            continue
        failed |= prober.failed
        reason = prober.failures.most_common(1)[0][0]
        answers = asked.answers[name].predictions
        if len(failed) == len(records) or not any(answer.has_answer for answer in answers):
            raise UserError(f"No question got an answer from {name}: {reason}")
        ids = [records[row].id for row in sorted(prober.failed)]
        asked.failures[name] = {"requests": dict(prober.failures), "questions": ids}
        left_out = f" That leaves out {many(len(ids), 'question')} for every model." * bool(ids)
        data.notes.append(
            f"{many(prober.failures.total(), 'request')} to {name} gave no answer.{left_out} The "
            f"same command asks for those alone. The commonest reason: {reason}"
        )
    if failed:
        rows = [row for row in range(len(records)) if row not in failed]
        asked.answers = {name: answers.among(rows) for name, answers in asked.answers.items()}
        data.keep([records[row] for row in rows])


def ask_all(
    loaded: Mapping[str, LoadedModel], data: AuditData, replies: Path, scenes: SceneSource
) -> Asked:
    """Probe every model. ``data`` loses the questions that one could not have.

    Args:
        loaded: The models, by name.
        data: The questions.
        replies: The store of answers.
        scenes: They are read afterwards, which counts in the time that is foretold.
    """
    for model in loaded.values():
        check_questions(model.reader, data.audited.records)
    journal = Journal(replies)
    models = {name: _prepare(model, data, journal) for name, model in loaded.items()}
    _announce(loaded, data, journal)
    index = next(filter(None, (index_of(m.pipeline) for m in models.values())), None)
    slow = {name: model for name, model in models.items() if model.decodes}
    total = len(data.audited.records) * len(slow or models)
    forecast = _Forecast(total, partial(scenes.seconds, index))
    probers = {
        name: _probe_apart(name, model, data, None if slow else forecast)
        for name, model in models.items()
        if name not in slow
    }
    if slow:
        probers |= _probe_together(slow, data, forecast)
    asked = Asked({name: prober.answers() for name, prober in probers.items()}, index=index)
    _leave_out_failed(asked, probers, data)
    return asked
