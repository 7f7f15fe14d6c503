"""Cues that go with answers, by local mutual information (LMI)."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mmvqa.audit.measures.statistics import ALPHA, MARGIN, VideoSampling, excess_p_value
from mmvqa.audit.shortcuts.answer_kinds import AnswerKinds
from mmvqa.evaluation.intervals import numbered
from mmvqa.evaluation.sources import source_of
from mmvqa.io.records import Record, normalize_answer

MIN_VIDEOS = 5
"""A cue that fewer videos have is not tested."""

_ANSWERS_PER_CUE = 4
_WEAK_CUES = 8
# The share at which one answer dominates its kind of question.
_DOMINANT = 200 / 3
# A Chinese or Japanese character, or a run of other letters and digits.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")


@dataclass(frozen=True)
class Link:
    """How one answer goes with a cue.

    Attributes:
        answer: The answer, in the form in which answers are compared.
        lmi: ``p(cue, answer) * log2(p(answer | cue) / p(answer))``, in bits.
        share: The percentage of the cue's questions that have this answer.
        usual: The percentage of all questions that have it.
        p_value: A bound on the chance of such a share by luck, times the number of pairs tested.
    """

    answer: str
    lmi: float
    share: float
    usual: float
    p_value: float

    @property
    def is_strong(self) -> bool:
        return self.p_value < ALPHA and self.share - self.usual >= MARGIN


@dataclass(frozen=True)
class Cue:
    """A word or a scene, and the answers that go with it.

    Attributes:
        names: The cue, and then any others that the very same questions have.
        links: Its own answer, and then the others with the highest LMI.
        shortcut: Whether the first link is significant and large, and not fair.
        questions: How many questions have the cue.
        videos: How many videos those are about.
        example: A question that has the cue and its answer.
        fair: Whether that link is significant and large only because the word asks for a kind of
            answer, as "how many" does for a number.
    """

    names: list[str]
    links: list[Link]
    shortcut: bool
    questions: int
    videos: int
    example: str
    fair: bool = False


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def answer_of(record: Record) -> str:
    return normalize_answer(record.answer or "")


def offers(record: Record, answer: str) -> bool:
    """Say whether an answer can be given to a question: any can, unless it has options."""
    return not record.options or answer in map(normalize_answer, record.options)


def indicators(rows: Sequence[Collection[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Return a matrix with a 1 where a row holds a name, and the name of each column."""
    distinct = [dict.fromkeys(row) for row in rows]
    columns, names = numbered([name for row in distinct for name in row])
    starts = np.cumsum([0, *map(len, distinct)])
    return sparse.csr_array(
        (np.ones(len(columns)), columns, starts), (len(rows), len(names))
    ), names


class _Counts:
    """How often each cue and answer meet, by question and by video."""

    def __init__(self, records: Sequence[Record], cues: Sequence[Collection[str]]) -> None:
        has, self.names = indicators(cues)
        self.has = has.tocsc()
        self.answers, self.texts = numbered([answer_of(record) for record in records])
        self.videos, _ = numbered(list(map(source_of, records)))
        self.usual = np.bincount(self.answers) / len(records)
        self.sizes = np.bincount(self.videos)
        weights = 1 / self.sizes[self.videos]
        shares = sparse.csr_array((weights, (self.videos, self.answers)))
        self.sampling = VideoSampling(shares.data.clip(max=1), shares.indices, len(self.sizes))
        # What a video's questions share by luck lies between these two means. Take the stricter.
        self.by_luck = np.maximum(self.usual, np.bincount(self.answers, weights) / weights.sum())
        self.tested = [
            cue
            for cue in range(len(self.names))
            if len(np.unique(self.videos[self.rows(cue)])) >= MIN_VIDEOS
        ]

    def rows(self, cue: int) -> np.ndarray:
        return self.has.indices[self.has.indptr[cue] : self.has.indptr[cue + 1]]

    def links(self, cue: int) -> tuple[list[Link], np.ndarray]:
        """Return the cue's strongest links, and the questions where the first one holds."""
        rows = self.rows(cue)
        found, answers, counts = np.unique(
            self.answers[rows], return_inverse=True, return_counts=True
        )
        cue_videos, videos, sizes = np.unique(
            self.videos[rows], return_inverse=True, return_counts=True
        )
        share, usual = counts / len(rows), self.usual[found]
        lmi = counts / len(self.answers) * np.log2(share / usual)
        by_video = np.bincount(answers, 1 / sizes[videos]) / len(sizes)
        if (sizes == self.sizes[cue_videos]).all():  # It is a cue of whole videos, as a scene is.
            chance = self.sampling.p_value(by_video, found, len(cue_videos))
        else:
            chance = excess_p_value(by_video, self.by_luck[found], len(cue_videos))
        chance = np.minimum(chance * len(self.tested) * len(self.texts), 1)
        order = np.argsort(-lmi, kind="stable")[:_ANSWERS_PER_CUE]
        figures = np.stack([lmi, 100 * share, 100 * usual, chance], 1)
        links = {i: Link(self.texts[found[i]], *figures[i].tolist()) for i in order}
        ranked = sorted(links, key=lambda i: not links[i].is_strong)
        return [links[i] for i in ranked if lmi[i] > 0], rows[answers == ranked[0]]

    def adds_to(self, cue: int, answer: int, fair: Sequence[int]) -> bool:
        """Say whether a cue raises an answer clearly further than the fair cues with it do."""
        rows = self.rows(cue)
        expected = np.zeros(len(rows))
        for theirs in map(self.rows, fair):
            inside = np.isin(rows, theirs)
            expected[inside] = expected[inside].clip(min=(self.answers[theirs] == answer).mean())
        if not expected.any():
            return True
        hits, expected = self.answers[rows] == answer, expected.clip(min=self.by_luck[answer])
        _, videos, sizes = np.unique(self.videos[rows], return_inverse=True, return_counts=True)
        seen, usual = (np.average(values, weights=1 / sizes[videos]) for values in (hits, expected))
        chance = excess_p_value(seen, usual, len(sizes)) * len(self.tested) * len(self.texts)
        return bool(chance < ALPHA and 100 * (hits.mean() - expected.mean()) >= MARGIN)


class _Measured(NamedTuple):
    """A cue, its links, and the questions where the first one holds."""

    cue: int
    links: list[Link]
    hits: np.ndarray
    fair: bool


def _joins_shortcuts(word: _Measured, measured: Sequence[_Measured]) -> bool:
    """Say whether a word only seems to ask for a kind, by being in several shortcuts' questions."""
    answer, share = word.links[0].answer, word.links[0].share
    surer = [
        other.hits
        for other in measured
        if not other.fair
        and (link := other.links[0]).is_strong
        and link.answer == answer
        and link.share >= share + 2 * MARGIN
    ]
    return bool(surer) and bool(np.isin(word.hits, np.concatenate(surer)).mean() > 0.75)


def _measure(counts: _Counts, may_be_fair: bool) -> list[_Measured]:
    """Return the fair cues, the other strong ones, and the rest, each by falling LMI."""
    kinds, measured = AnswerKinds(counts.answers, counts.texts), []
    for cue in counts.tested:
        links, hits = counts.links(cue)
        if links:
            strong, answer = links[0].is_strong, counts.answers[hits[0]]
            word, rows = counts.names[cue], counts.rows(cue)
            fair = strong and may_be_fair and kinds.asks_for_a_kind(word, rows, answer)
            measured.append(_Measured(cue, links, hits, fair))
    kept = [entry for entry in measured if not (entry.fair and _joins_shortcuts(entry, measured))]
    return sorted(
        kept, key=lambda entry: (not entry.fair, not entry.links[0].is_strong, -entry.links[0].lmi)
    )


def find_cues(
    records: Sequence[Record], cues: Sequence[Collection[str]], may_be_fair: bool = False
) -> list[Cue]:
    """Return every shortcut, the fair cues, and then a few of the others, each by falling LMI.

    A cue is left out if stronger ones already give its answer to most of the questions that it
    gets right: "many" adds nothing to "how".

    Args:
        records: The questions to learn from.
        cues: What each question has: its words, or its video's scene.
        may_be_fair: Whether cues can ask for a kind of answer, as words can.
    """
    if not records:
        return []
    counts = _Counts(records, cues)
    measured = _measure(counts, may_be_fair)
    # The questions that the cues so far get right: the shortcuts, and all of them.
    by_shortcuts, by_any = np.zeros((2, len(records)), bool)
    kept: dict[bytes, Cue] = {}
    weak, fair_cues = 0, list[int]()
    for cue, links, hits, fair in measured:
        rows, shortcut = counts.rows(cue), links[0].is_strong and not fair
        if twin := kept.get(rows.tobytes()):
            twin.names.append(counts.names[cue])
            continue
        if (by_shortcuts if shortcut else by_any)[hits].mean() > 0.5 or weak >= _WEAK_CUES:
            continue
        if shortcut and not counts.adds_to(cue, counts.answers[hits[0]], fair_cues):
            continue
        by_any[hits] = True
        by_shortcuts[hits] |= shortcut
        weak += not links[0].is_strong
        fair_cues += [cue] * fair
        kept[rows.tobytes()] = Cue(
            names=[counts.names[cue]],
            links=links,
            shortcut=shortcut,
            questions=len(rows),
            videos=len(np.unique(counts.videos[rows])),
            example=records[hits[0]].question,
            fair=fair,
        )
    return sorted(kept.values(), key=lambda cue: not cue.shortcut)


def dominant(found: Sequence[Cue]) -> Cue | None:
    """Return the first fair cue that leaves little choice."""
    return next((cue for cue in found if cue.fair and cue.links[0].share >= _DOMINANT), None)


def suggest(
    found: Sequence[Cue], records: Sequence[Record], cues: Sequence[Collection[str]]
) -> list[str | None]:
    """Return the answer that each question's surest shortcut points to, if it has one."""
    links = {cue.names[0]: cue.links[0] for cue in found if cue.shortcut}
    suggestions = []
    for record, names in zip(records, cues, strict=True):
        usable = [links[n] for n in names if n in links and offers(record, links[n].answer)]
        suggestions.append(max(usable, key=lambda link: link.share).answer if usable else None)
    return suggestions
