"""Shortcuts in the data, and whether a model follows them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.statistics import ALPHA, MARGIN, excess_p_value
from mmvqa.audit.shortcuts.cues import Cue, find_cues, suggest
from mmvqa.evaluation.intervals import Estimate
from mmvqa.evaluation.sources import source_of
from mmvqa.io.records import Record, normalize_answer

_CUES_LISTED = 8


@dataclass(frozen=True)
class Shortcut:
    """What one kind of cue, words or scenes, gives away.

    Attributes:
        found: How many cues are shortcuts.
        cues: Those, and then a few that are not.
        in_training: Whether they were found in the training split, and not in the audited one.
        coverage: The percentage of the audited questions that have a shortcut.
        holds: How often it points to their answer. None if none has one.
        by_luck: How often it would, if the cues were dealt out at random.
        videos: How many videos were searched for cues.
    """

    found: int
    cues: list[Cue]
    in_training: bool
    coverage: float
    holds: Estimate | None
    by_luck: float | None
    videos: int


@dataclass(frozen=True)
class Reliance:
    """How a model answers where a shortcut points to a wrong answer.

    Attributes:
        verdict: ``"follows"`` if it gives that answer significantly and much more than it does
            elsewhere, ``"resists"`` if the interval rules that out, and otherwise ``"unclear"``.
        followed: How often it gives that answer.
        elsewhere: How often it gives the same answers wrongly where nothing points to them.
        p_value: A bound on the chance of such a gap by luck, times the number of such tests.
        misled: Its accuracy on these questions.
        helped: Its accuracy where the shortcut is right. None if it never is.
    """

    verdict: Literal["follows", "resists", "unclear"]
    followed: Estimate
    elsewhere: float
    p_value: float
    misled: Estimate
    helped: Estimate | None


@dataclass(frozen=True)
class CueResponse:
    """The answer given most often to the questions with a cue, and the one the data links to it."""

    names: list[str]
    shortcut: bool
    linked: str
    answer: str
    share: float
    questions: int


class CueAnswers:
    """One kind of cue, learnt from known questions and applied to the audited ones.

    Args:
        questions: The audited questions.
        cues: The cues that each of them has.
        known: The questions to find shortcuts in.
        known_cues: The cues that each of those has.
        may_be_fair: As in ``find_cues``.
    """

    def __init__(
        self,
        questions: Questions,
        cues: Sequence[Collection[str]],
        known: Sequence[Record],
        known_cues: Sequence[Collection[str]],
        may_be_fair: bool = False,
    ) -> None:
        self.questions, self.cues = questions, cues
        self.found = find_cues(known, known_cues, may_be_fair)
        self._videos = len(set(map(source_of, known)))
        self.pointed = np.array(suggest(self.found, questions.records, cues), object)
        self.covered = np.array([answer is not None for answer in self.pointed])
        self.holds = self.pointed == questions.answers
        self.misleads = self.covered & ~self.holds
        self._options = [set(map(normalize_answer, r.options or ())) for r in questions.records]

    def _possible(self, answer: str) -> np.ndarray:
        return np.array([not options or answer in options for options in self._options])

    def summary(self, in_training: bool) -> Shortcut:
        holds = by_luck = None
        if self.covered.any():
            holds = self.questions.bootstrap.rate(self.holds, self.covered)
            counts = Counter(self.pointed[self.covered])
            rates = [(self.questions.answers[self._possible(a)] == a).mean() for a in counts]
            by_luck = 100 * float(np.average(rates, weights=list(counts.values())))
        found = sum(cue.shortcut for cue in self.found)
        coverage = 100 * float(self.covered.mean())
        return Shortcut(found, self.found, in_training, coverage, holds, by_luck, self._videos)

    def reliance(self, given: np.ndarray, right: np.ndarray, tests: int) -> Reliance | None:
        """Judge a model by its answers, as one of ``tests`` tests. None if no shortcut misleads."""
        if not self.misleads.any():
            return None
        questions, bootstrap = self.questions, self.questions.bootstrap
        usual, at_most = np.zeros((2, len(given)))
        for answer in set(self.pointed[self.misleads]):
            pointed_here = self.pointed == answer
            control = (given == answer)[
                self._possible(answer) & ~pointed_here & (questions.answers != answer)
            ]
            usual[pointed_here] = control.sum() / max(len(control), 1)
            # The test takes this rate as known, so it is raised as far as few questions warrant.
            at_most[pointed_here] = (control.sum() + 2) / (len(control) + 2)
        follows = given == self.pointed
        (hits, counts), (expected, _) = (
            bootstrap.per_video(values, self.misleads) for values in (follows, at_most)
        )
        seen = counts > 0
        observed, by_luck = ((total[seen] / counts[seen]).mean() for total in (hits, expected))
        p_value = min(tests * float(excess_p_value(observed, by_luck, seen.sum())), 1.0)
        followed = bootstrap.rate(follows, self.misleads)
        elsewhere = 100 * float(usual[self.misleads].mean())
        verdict: Literal["follows", "resists", "unclear"] = "unclear"
        if p_value < ALPHA and followed.value - elsewhere >= MARGIN:
            verdict = "follows"
        elif followed.high - elsewhere < MARGIN:
            verdict = "resists"
        helped = bootstrap.rate(right, self.holds) if self.holds.any() else None
        misled = bootstrap.rate(right, self.misleads)
        return Reliance(verdict, followed, elsewhere, p_value, misled, helped)

    def responses(self, given: np.ndarray) -> list[CueResponse]:
        """Return what is answered to each of the strongest cues."""
        responses = []
        for cue in self.found[:_CUES_LISTED]:
            if counts := Counter(given[[cue.names[0] in names for names in self.cues]]):
                answer, count = counts.most_common(1)[0]
                share, linked = 100 * count / counts.total(), cue.links[0].answer
                responses.append(
                    CueResponse(cue.names, cue.shortcut, linked, answer, share, counts.total())
                )
        return responses
