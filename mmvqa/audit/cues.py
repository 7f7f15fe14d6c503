"""Cues that go with answers, by local mutual information (LMI)."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mmvqa.audit.statistics import ALPHA, MARGIN, VideoSampling, excess_p_value
from mmvqa.evaluation.intervals import numbered
from mmvqa.io.records import Record, normalize_answer

MIN_VIDEOS = 5
"""A cue that fewer videos have is not tested."""

_ANSWERS_PER_CUE = 4
_WEAK_CUES = 8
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
    def is_shortcut(self) -> bool:
        return self.p_value < ALPHA and self.share - self.usual >= MARGIN


@dataclass(frozen=True)
class Cue:
    """A word or a scene, and the answers that go with it.

    Attributes:
        names: The cue, and then any others that the very same questions have.
        links: Its own answer, and then the others with the highest LMI.
        shortcut: Whether the first link is both significant and large.
        questions: How many questions have the cue.
        videos: How many videos those are about.
        example: A question that has the cue and its answer.
    """

    names: list[str]
    links: list[Link]
    shortcut: bool
    questions: int
    videos: int
    example: str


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
        self.videos, _ = numbered([record.video for record in records])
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
        own, videos, sizes = np.unique(self.videos[rows], return_inverse=True, return_counts=True)
        share, usual = counts / len(rows), self.usual[found]
        lmi = counts / len(self.answers) * np.log2(share / usual)
        by_video = np.bincount(answers, 1 / sizes[videos]) / len(sizes)
        if (sizes == self.sizes[own]).all():  # The cue is one of whole videos, as a scene is.
            chance = self.sampling.p_value(by_video, found, len(own))
        else:
            chance = excess_p_value(by_video, self.by_luck[found], len(own))
        chance = np.minimum(chance * len(self.tested) * len(self.texts), 1)
        order = np.argsort(-lmi, kind="stable")[:_ANSWERS_PER_CUE]
        figures = np.stack([lmi, 100 * share, 100 * usual, chance], 1)
        links = {i: Link(self.texts[found[i]], *figures[i].tolist()) for i in order}
        ranked = sorted(links, key=lambda i: not links[i].is_shortcut)
        return [links[i] for i in ranked if lmi[i] > 0], rows[answers == ranked[0]]


def find_cues(records: Sequence[Record], cues: Sequence[Collection[str]]) -> list[Cue]:
    """Return every shortcut, and then a few of the other cues, each by falling LMI.

    A cue is left out if stronger ones already give its answer to most of the questions that it
    gets right: "many" adds nothing to "how".

    Args:
        records: The questions to learn from.
        cues: What each question has: its words, or its video's scene.
    """
    counts = _Counts(records, cues)
    measured = [(cue, *counts.links(cue)) for cue in counts.tested]
    measured = [row for row in measured if row[1]]
    measured.sort(key=lambda row: (not row[1][0].is_shortcut, -row[1][0].lmi))
    explained = np.zeros(len(records), bool)
    kept: dict[bytes, Cue] = {}
    weak = 0
    for cue, links, hits in measured:
        rows = counts.rows(cue)
        if twin := kept.get(rows.tobytes()):
            twin.names.append(counts.names[cue])
        elif explained[hits].mean() <= 0.5 and weak < _WEAK_CUES:
            explained[hits] = True
            weak += not links[0].is_shortcut
            kept[rows.tobytes()] = Cue(
                names=[counts.names[cue]],
                links=links,
                shortcut=links[0].is_shortcut,
                questions=len(rows),
                videos=len(np.unique(counts.videos[rows])),
                example=records[hits[0]].question,
            )
    return list(kept.values())


def suggest(
    found: Sequence[Cue], records: Sequence[Record], cues: Sequence[Collection[str]]
) -> list[str | None]:
    """Return the answer that each question's surest shortcut points to, if it has one."""
    links = {cue.names[0]: cue.links[0] for cue in found if cue.shortcut}
    suggestions = []
    for record, names in zip(records, cues, strict=True):
        own = [links[n] for n in names if n in links and offers(record, links[n].answer)]
        suggestions.append(max(own, key=lambda link: link.share).answer if own else None)
    return suggestions
