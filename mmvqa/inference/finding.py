"""Finding a text's moments in many videos, or each row's of a table in its own."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mmvqa.errors import UserError
from mmvqa.evidence.choice import Evidence, choose_evidence, with_note
from mmvqa.evidence.hits import Hit, least_logit
from mmvqa.evidence.moments import MOST_MOMENTS, most_similarity
from mmvqa.evidence.queries import Query, parse_query
from mmvqa.evidence.readout import describe
from mmvqa.evidence.tracks import Scale, Track
from mmvqa.features.index import indexed_cues
from mmvqa.features.search import VideoSearch
from mmvqa.features.speech import Transcriber
from mmvqa.inference.recordings import Recording
from mmvqa.io.cache.store import digest, is_writable, share_work
from mmvqa.io.cache.videos import warn_of_flaws
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, Span, rows_by_video
from mmvqa.io.subtitles import Cue, shifted
from mmvqa.io.video.frame_times import frame_times
from mmvqa.io.video.sampling import Timeline
from mmvqa.messages import listing, printable, quoted
from mmvqa.progress import progress

_ANY_LENGTH = 0.0, 1e9


@dataclass(frozen=True)
class Found:
    """A moment of one of many videos."""

    recording: Recording
    hit: Hit
    note: str | None


def _query(text: str, whole: Span) -> Query:
    """Whatever is typed into a search is looked for, even a word as common as "screen"."""
    query = replace(parse_query(text, whole), scope=whole)
    return query if query.texts else replace(query, text=text, relation=None)


class Finder:
    """Searches recordings, and indexes what it must.

    Attributes:
        faults: Why each recording that could not be searched is so.
    """

    def __init__(self, search: VideoSearch, transcriber: Transcriber | None) -> None:
        self.search, self.transcriber = search, transcriber
        self.faults: dict[Recording, str] = {}
        self._longest, self._warnings = 0.0, dict[str, None]()
        if transcriber:  # A model that cannot be had is no fault of one video.
            transcriber.key  # noqa: B018

    def _cues(self, recording: Recording, offset: float = 0) -> list[list[Cue]]:
        tracks = [shifted(indexed_cues(recording.text), offset)] if recording.text else []
        if self.transcriber and recording.video:
            tracks.append(self.transcriber.cues(recording.video))
        return list(filter(None, tracks))

    def _tracks(self, recording: Recording, may_build: bool) -> list[Track] | None:
        """Return its tracks, or None if it is unreadable or has yet to be indexed."""
        video, tracks = recording.video, []
        # An encoder that cannot be loaded is no fault of one video.
        index = self.search.frames if video else None
        try:
            if video and index:
                if not (frames := index.stored(video) or (may_build and index.track(video))):
                    return None
                tracks.append(frames)
                self._longest = max(self._longest, np.ptp(frames.spans))
        except UserError as error:
            self.faults[recording] = str(error)
            return None
        try:
            cues = self._cues(recording)
        except UserError as error:
            if not tracks:
                self.faults[recording] = str(error)
            else:
                self._warnings[f"{error} Only the frames are searched."] = None
            cues = []
        return tracks + self.search.text_tracks(cues)

    def _transcribe(self, recordings: Sequence[Recording]) -> None:
        """Share the videos with other processes, where each would wait for the others' in turn."""
        named = {
            digest(["hear", one.video.resolve()]): one
            for one in recordings
            if one.video and self.transcriber
        }

        def hear(name: str) -> None:
            with suppress(UserError):  # It is reported when the video is searched.
                self._cues(named[name])

        if len(named) > 1 and is_writable():
            share_work("Transcribing videos", list(named), hear)

    def _build(self, recordings: Sequence[Recording]) -> None:
        if videos := [one.video for one in recordings if one.video]:
            faults = self.search.frames.build(videos)
            self.faults |= {one: faults[one.video] for one in recordings if one.video in faults}

    def each(self, recordings: Sequence[Recording]) -> Iterator[tuple[Recording, list[Track]]]:
        """Yield every readable recording's tracks. Those that the index lacks come last."""
        self._transcribe(waiting := recordings)
        for may_build in (False, True):
            later = []
            with progress("Searching videos", len(waiting), transient=True) as show:
                for done, one in enumerate(waiting, 1):
                    if one not in self.faults and (tracks := self._tracks(one, may_build)):
                        yield one, tracks
                    elif one not in self.faults:
                        later.append(one)
                    show(done)
            if not may_build:
                self._build(waiting := later)

    def _promising(
        self, text: str, recordings: Sequence[Recording]
    ) -> tuple[list[tuple[float, Recording]], int]:
        """Return the best logit that each could give, best first, and the count of all vectors."""
        query, bounds, total = _query(text, _ANY_LENGTH), list[tuple[float, Scale, Recording]](), 0
        for recording, tracks in self.each(recordings):
            for search in self.search.searches(query, tracks):
                vectors = [*search.vectors.values(), search.vector(query.texts)]
                bound = most_similarity(search.track, vectors)
                bounds.append((search.track.scale.logit(bound), search.track.scale, recording))
                total += len(search.track)
        best: dict[Recording, float] = {}
        for logit, scale, recording in sorted(bounds, key=lambda bound: -bound[0]):
            if logit >= min(least_logit(scale, [one], total) for one in query.texts):
                best.setdefault(recording, logit)
        return [(logit, recording) for recording, logit in best.items()], total

    def find(self, text: str, recordings: Sequence[Recording], top: int) -> list[Found]:
        """Return the best moments of all. Only the videos that could hold one are looked into."""
        promising, total = self._promising(text, recordings)
        found: list[Found] = []
        for bound, recording in promising:
            if len(found) == top and bound <= found[-1].hit.logit:
                break
            tracks = self._tracks(recording, True) or []
            whole = (tracks[0].spans[0, 0] if recording.video else 0), tracks[0].spans[:, 1].max()
            if (query := _query(text, (float(whole[0]), float(whole[1])))).outside:
                self._warnings[f"Videos too short for {quoted(query.outside[0])} are left out."] = (
                    None
                )
                continue
            searches = self.search.searches(query, tracks)
            evidence = choose_evidence(query, searches, max(top, MOST_MOMENTS), total)
            if recording.video:
                evidence = with_note(evidence, self.search.coarseness(whole[1] - whole[0]))
            note = " ".join(evidence.notes) or None
            hits = evidence.hits or ()
            found += [
                Found(recording, h._replace(search=None), None if n else note)
                for n, h in enumerate(hits)
            ]
            found = sorted(found, key=lambda one: -one.hit.logit)[:top]
        if not found and self._longest and (note := self.search.coarseness(self._longest)):
            self._warnings[note] = None
        self._report(recordings)
        return found

    def _warn_of_flaws(self, recordings: Sequence[Recording]) -> None:
        warn_of_flaws(
            dict.fromkeys(one.video for one in recordings if one.video and one not in self.faults)
        )

    def _report(self, recordings: Sequence[Recording]) -> None:
        self._warn_of_flaws(recordings)
        count = len(recordings)
        reasons = [printable(reason, 1000) for reason in self.faults.values()]
        if len(reasons) == count:
            raise UserError(
                reasons[0] if count == 1 else f"No video can be read:\n{listing(reasons)}"
            )
        for reason in [*reasons[:10], *list(self._warnings)[:10]]:
            warnings.warn(reason, stacklevel=4)
        if reasons:
            warnings.warn(f"{len(reasons):,} of {count:,} videos were not searched.", stacklevel=4)

    def _evidence(self, record: Record, recording: Recording, cues: list[list[Cue]]) -> Evidence:
        if recording.video is None:
            end = record.duration or max(cue.end for track in cues for cue in track)
            query = parse_query(record.question, record.window or (0.0, end), record.options)
            tracks = self.search.text_tracks(cues) if query.texts else []
            return choose_evidence(query, self.search.searches(query, tracks))
        times = frame_times(recording.video)
        first, *_, last = Timeline.of(times, record.window, False).times.tolist()
        query = parse_query(record.question, (first, last), record.options)
        return self.search.evidence(query, recording.video, times, cues)

    def _row(self, record: Record, recording: Recording) -> Prediction:
        found = Prediction(record.id)
        try:
            cues = self._cues(recording, record.subtitle_offset)
            if recording in self.faults or not (recording.video or cues):
                reason = f"There is neither a file nor any text for {quoted(record.video)}."
                raise UserError(self.faults.get(recording, reason))
            if recording.video and record.window:
                Timeline.of(frame_times(recording.video), record.window, False)
        except UserError as error:
            return replace(found, error=str(error))
        describe(found, evidence := self._evidence(record, recording, cues), all_hits=True)
        if recording.video:  # The baselines of a score need its length.
            found.clip_times = [evidence.query.whole]
        return found

    def rows(self, records: Sequence[Record], recordings: Sequence[Recording]) -> list[Prediction]:
        """Return each row's moments in its own recording, or else an ``error``."""
        self._transcribe(distinct := list(dict.fromkeys(recordings)))
        self._build(distinct)
        self._warn_of_flaws(distinct)
        found: dict[int, Prediction] = {}
        with progress("Searching", len(records)) as show:
            for row in (row for rows in rows_by_video(records).values() for row in rows):
                found[row] = self._row(records[row], recordings[row])
                show(len(found))
        return [found[row] for row in range(len(records))]
