"""Asking a model every question, and asking again with the video or the options changed."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from mmvqa.audit.probing import changes
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.probing.changes import Footage, shuffled_places
from mmvqa.evaluation.intervals import numbered
from mmvqa.io.predictions import Prediction, chosen_clips, require_finite
from mmvqa.io.records import Record
from mmvqa.io.replies.parser import REQUEST_FAILED
from mmvqa.structures.answerer import Answerer, ModelInput, briefly
from mmvqa.structures.rotations import MAX_ROTATED, rotated, rotations, unrotated

# A batch ends at this many texts, or once its videos hold this many numbers, one copy per text.
_MAX_TEXTS, _MAX_NUMBERS = 128, 2**22

_Batch = dict[int, tuple[ModelInput, ModelInput | None]]
"""Questions by their rows, each with one about its donor."""


def ring_of_videos(count: int) -> np.ndarray:
    """Return the videos' numbers in an order in which each is the donor of the next."""
    return np.random.default_rng(0).permutation(count)


def draw_donors(videos: Sequence[str]) -> list[int] | None:
    """Return, for each question, one about another video. Each video stands in for one other."""
    owners, names = numbered(videos)
    if len(names) < 2:
        return None
    ring = ring_of_videos(len(names))
    before = np.empty_like(ring)
    before[ring] = np.roll(ring, 1)
    return np.unique(owners, return_index=True)[1][before[owners]].tolist()


def _silent(sample: Any) -> Any:
    """Return a question without its video's subtitles, which another video would not have."""
    silent = sample.clone()
    silent.pop("subtitles", None)
    silent.pop("text_searches", None)
    return silent


class Prober:
    """Asks one model. Every model gets the same donors.

    Args:
        model: What answers.
        records: The audited questions.
        item: Returns what the model's pipeline makes of a question, by its row.
        by_video: Change a video in the same way for all its questions, and ask them together. A
            model that reads frames once for many questions is then several times as fast.
        sees_options: Whether the model is shown the options together, and so in some order.
        frames: How many of a video's clips the model reads, if it is shown more to choose among.

    Attributes:
        failed: The rows whose ordinary question's request failed. A reply that is no answer is
            the model's own fault, and just wrong.
        failures: How many answers were lacking for each reason, those to the probes included.
    """

    def __init__(
        self,
        model: Answerer,
        records: Sequence[Record],
        item: Callable[[int], dict[str, Any]],
        by_video: bool = False,
        sees_options: bool = True,
        frames: int | None = None,
    ) -> None:
        self.model, self.records, self.item, self.by_video = model, records, item, by_video
        self.sees_options, self.frames = sees_options, frames
        self.donors = draw_donors([record.video for record in records])
        self.failed: set[int] = set()
        self.failures: Counter[str] = Counter()
        self._seen: dict[int, Record] = {}
        self._predictions: dict[int, Prediction] = {}
        self._probes: dict[str, dict[int, Prediction | None]] = defaultdict(dict)
        self._queries: dict[str, dict[int, Any]] = defaultdict(dict)
        self._rotations: list[list[Prediction | None]] = [[] for _ in records]

    def _unless_failed(self, answers: Sequence[Prediction]) -> list[Prediction | None]:
        """Put None where a request failed, or a reply ended before any answer."""
        errors = [None if answer.has_answer else answer.error for answer in answers]
        self.failures.update(filter(None, errors))
        return [None if error else answer for error, answer in zip(errors, answers, strict=True)]

    def _probe(self, inputs: Sequence[ModelInput]) -> list[Prediction | None]:
        return self._unless_failed(self.model.answer_briefly(inputs))

    def _batches(self, rows: Sequence[int]) -> Iterator[_Batch]:
        batch: _Batch = {}
        donor, clips = None, None
        texts = numbers = 0
        for place, row in enumerate(rows):
            item = self.item(row)
            if self.donors and (not place or self.donors[row] != self.donors[rows[place - 1]]):
                other = self.item(self.donors[row])
                donor = ModelInput(other["data_samples"], other["inputs"])
            if not (self.by_video and clips is not None and clips.equal(item["inputs"])):
                clips = item["inputs"]
            batch[row] = ModelInput(item["data_samples"], clips), donor
            options = len(item["data_samples"].record.options or "1")
            texts += options
            numbers += 0 if self.by_video else options * clips.numel()
            if texts >= _MAX_TEXTS or numbers >= _MAX_NUMBERS or place == len(rows) - 1:
                yield batch
                batch, texts, numbers = {}, 0, 0

    def _footage(self, batch: _Batch) -> list[Footage]:
        """Return each question's video. With ``by_video``, questions share one where they can."""
        rows, inputs = list(batch), [asked for asked, _ in batch.values()]
        chosen = [chosen_clips(self._predictions[row]) for row in rows]
        if not self.by_video:
            rng = np.random.default_rng(rows[0])
            orders = [shuffled_places(len(asked.clips), rng) for asked in inputs]
            draws = rng.random((len(inputs), max(map(len, orders))), np.float32)
            donors = [donor.clips if donor else None for _, donor in batch.values()]
            return list(map(Footage, [a.clips for a in inputs], donors, chosen, orders, draws))
        found, shared = [], dict[object, Footage]()
        for (asked, donor), picked in zip(batch.values(), chosen, strict=True):
            video = asked.sample.record.video.encode(errors="surrogatepass")
            rng, count = np.random.default_rng(zlib.crc32(video)), len(asked.clips)
            chance = shuffled_places(count, rng, self.frames), rng.random(count)
            own = asked.sample.get("clip_vectors")
            vectors = None if own is None else (own, (donor or asked).sample.clip_vectors)
            new = Footage(asked.clips, donor.clips if donor else None, picked, *chance, vectors)
            found.append(shared.setdefault((video, id(asked.clips), str(picked)), new))
        return found

    def _change_videos(self, batch: _Batch) -> None:
        footage, samples = (
            self._footage(batch),
            [asked.sample.clone() for asked, _ in batch.values()],
        )
        for sample in samples:
            sample.clip_times = None
            sample.pop("evidence", None)
        names = changes.OF_THE_VIDEO + changes.OF_THE_EVIDENCE * (footage[0].chosen is not None)
        if all(video.clips.ndim == 5 and video.clips.shape[:2] == (1, 1) for video in footage):
            names = tuple(name for name in names if name not in changes.OF_TIME)
        for name in names:
            if self.donors or name not in changes.NEED_A_DONOR:
                change = cache(Footage.changed)
                shown = map(_silent, samples) if name == "swapped_video" else samples
                inputs = []
                for sample, video in zip(shown, footage, strict=True):
                    if video.vectors:
                        sample.clip_vectors = video.changed_vectors(name)
                    inputs.append(ModelInput(sample, *change(video, name)))
                found = self._probe(inputs)
                self._probes[name].update(zip(batch, found, strict=True))

    def _rotate_options(self, batch: _Batch) -> None:
        for steps in range(1, MAX_ROTATED):
            if rows := [row for row in batch if steps in rotations(self.records[row])]:
                found = self._probe([rotated(batch[row][0], steps) for row in rows])
                for row, answer in zip(rows, found, strict=True):
                    moved = answer and unrotated(answer, self.records[row], steps)
                    self._rotations[row].append(moved)

    def ask(self, rows: Sequence[int]) -> Iterator[int]:
        """Ask some of the questions under every probe, and yield how many each batch had."""
        for batch in self._batches(rows):
            size, found = len(batch), self.model.answer([asked for asked, _ in batch.values()])
            require_finite(found)
            for row, answer, usable in zip(
                list(batch), found, self._unless_failed(found), strict=True
            ):
                self._seen[row], self._predictions[row] = batch[row][0].sample.record, answer
                if usable is None:  # Its probes would have nothing to be compared with.
                    del batch[row]
                if (answer.error or "").startswith(REQUEST_FAILED):
                    self.failed.add(row)
            if batch:
                self._change_videos(batch)
                if self.sees_options:
                    self._rotate_options(batch)
                guesses = self.model.shortcut_guesses([asked for asked, _ in batch.values()])
                for half, guessed in guesses.items():
                    self._queries[half].update(zip(batch, map(briefly, guessed), strict=True))
            yield size

    def answers(self) -> Answers:
        """Return what the model said, once it has been asked every question."""
        rows = range(len(self.records))
        skipped = {}
        if not self.donors:
            skipped["swapped_video"] = "there is only one video"
        if "no_video" in self._probes and "one_frame" not in self._probes:
            skipped |= dict.fromkeys(changes.OF_TIME, "it is given a single frame")
        if "evidence_only" not in self._probes:
            skipped["evidence"] = "it chooses no clips"
        if any(record.options for record in self.records) and not any(self._rotations):
            skipped["rotated_options"] = (
                f"no question has from 2 to {MAX_ROTATED} options that can move"
                if self.sees_options
                else "it scores each option alone, and never sees their order"
            )
        return Answers(
            records=[self._seen[row] for row in rows],
            predictions=[self._predictions[row] for row in rows],
            probes={name: list(map(found.get, rows)) for name, found in self._probes.items()},
            queries={half: [found[row] for row in rows] for half, found in self._queries.items()},
            rotations=self._rotations if any(self._rotations) else None,
            skipped=skipped,
        )


def count_requests(records: Sequence[Record]) -> int:
    """Return how often a model that chooses no clips is asked."""
    probes = len(changes.OF_THE_VIDEO) - (len({record.video for record in records}) < 2)
    return sum(1 + probes + len(rotations(record)) for record in records)
