"""Questions that show what a finding says."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from string import ascii_uppercase

import numpy as np

from mmvqa.audit.data.questions import Questions, given
from mmvqa.audit.measures.figures import ModelFigures
from mmvqa.audit.measures.hard_questions import Subsets
from mmvqa.audit.measures.positions import always_right, chosen_place
from mmvqa.audit.measures.right_place import right_letter
from mmvqa.audit.probing.answers import Answers
from mmvqa.audit.shortcuts.cue_answers import CueAnswers
from mmvqa.audit.shortcuts.cues import dominant
from mmvqa.evaluation.grounding import overlaps
from mmvqa.evaluation.intervals import Flags
from mmvqa.evaluation.scoring import is_spelled_otherwise
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record

_EXAMPLES = 3


@dataclass(frozen=True)
class Said:
    """An answer, who or what gave it, and whether it is right."""

    by: str
    answer: str | None
    right: bool


@dataclass(frozen=True)
class Example:
    """A question, and the answers that show a finding."""

    record: Record
    said: list[Said] = field(default_factory=list)


_Shown = tuple[str, Flags, Callable[[int], list[Said]]]
"""A finding's topic, the questions that show it, and what to show of one."""


def _draw(questions: Questions, found: Iterator[_Shown]) -> dict[str, list[Example]]:
    """Draw at random, and no video twice."""
    order, drawn = np.random.default_rng(0).permutation(len(questions.records)), {}
    for topic, among, said in found:
        rows = order[among[order]]
        firsts = np.sort(np.unique(questions.bootstrap.videos[rows], return_index=True)[1])
        drawn[topic] = [Example(questions.records[r], said(r)) for r in rows[firsts[:_EXAMPLES]]]
    return drawn


def with_letter(record: Record, place: int | None, text: str | None) -> str | None:
    """Return an option after its letter, or else the text."""
    options = record.options or ()
    if place is None or not 0 <= place < len(options):
        return text
    return (
        f"{ascii_uppercase[place] if place < len(ascii_uppercase) else place + 1}. {options[place]}"
    )


def _pointer(kind: str, cues: CueAnswers, row: int) -> list[Said]:
    return [Said(f"The {kind} points to", cues.pointed[row], bool(cues.holds[row]))]


def _in_the_data(
    cue_answers: Mapping[str, CueAnswers], by_options: Flags | None
) -> Iterator[_Shown]:
    for kind, cues in cue_answers.items():
        among = cues.holds if cues.holds.any() else cues.covered
        yield kind, among, partial(_pointer, kind, cues)
    wording = cue_answers["wording"]
    if cue := dominant(wording.found):
        has_word = np.array([cue.names[0] in words for words in wording.cues])
        yield "skew", has_word & (wording.questions.answers == cue.links[0].answer), lambda row: []
    if by_options is not None:

        def picked(row: int) -> list[Said]:
            record = wording.questions.records[row]
            answer = with_letter(record, record.answer_index, record.answer)
            return [Said("The options alone give", answer, True)]

        yield "options", by_options, picked


def of_the_data(
    questions: Questions, cue_answers: Mapping[str, CueAnswers], by_options: Flags | None
) -> dict[str, list[Example]]:
    """Return examples by topic. ``by_options`` says where the options-only baseline is right."""
    return _draw(questions, _in_the_data(cue_answers, by_options))


class ModelExamples:
    """Finds the questions that show each weakness that a model might be found to have."""

    def __init__(self, figures: ModelFigures, answers: Answers, questions: Questions) -> None:
        self.figures, self.answers, self.questions = figures, answers, questions
        self.right, self.given = questions.right(answers.predictions), given(answers.predictions)

    def _said(self, by: str, row: int, prediction: Prediction | None) -> Said:
        record = self.questions.records[row]
        text = with_letter(
            record, chosen_place(record, prediction), prediction.prediction if prediction else None
        )
        return Said(by, text, self.questions.is_right(record, prediction))

    def _plain(self, row: int) -> list[Said]:
        return [self._said("It answers", row, self.answers.predictions[row])]

    def _misled(self, kind: str, cues: CueAnswers, row: int) -> list[Said]:
        return _pointer(kind, cues, row) + self._plain(row)

    def _probed(self, topic: str, probe: str, by: str, gains: bool) -> _Shown:
        """Show where a changed video ``gains`` an answer, or else where it changes none."""
        found = self.answers.probes[probe]
        among = self.questions.right(found) & ~self.right if gains else given(found) == self.given
        return topic, among, lambda row: [*self._plain(row), self._said(by, row, found[row])]

    def _of_probes(self) -> Iterator[_Shown]:
        probes = self.figures.probes
        if "swapped_video" in probes:
            yield self._probed("video", "swapped_video", "With another video", False)
        if (middle := probes.get("one_frame")) and (first := probes.get("first_frame")):
            if first.same_answer.low > middle.same_answer.high and middle.change.low <= 0:
                yield self._probed("frames", "first_frame", "From the first frame", False)
            else:
                yield self._probed("frames", "one_frame", "From one frame", middle.change.low > 0)
        if (removed := probes.get("evidence_removed")) and (random := probes.get("random_clips")):
            if removed.change.low > 0 or random.change.high < 0:
                gains = removed.change.low > 0
                yield self._probed("evidence", "evidence_removed", "Without its clips", gains)
            else:
                yield self._probed("evidence", "random_clips", "From random clips", False)

    def _rotated(self, row: int) -> list[Said]:
        turned = (self._said("Rotated", row, p) for p in (self.answers.rotations or [])[row])
        # Its letter there was another, so only the option's text is shown.
        wrong = next((said.answer for said in turned if not said.right), None)
        return [
            *self._plain(row),
            Said("In another order", wrong and wrong.split(". ", 1)[-1], False),
        ]

    def _of_options(self) -> Iterator[_Shown]:
        records, found, by_place = (
            self.questions.records,
            self.figures.positions,
            self.figures.right_place,
        )
        if found is None:
            return
        letter, chosen = found.avoided, not found.avoided
        if found.verdict != "biased" and by_place and by_place.uneven:
            letter, chosen = by_place.uneven, by_place.gaps[by_place.uneven].value > 0
        letter = letter or found.favourite
        places = list(map(chosen_place, records, self.answers.predictions))
        named = np.array([place is not None for place in places])
        picks = np.array([place == ascii_uppercase.index(letter) for place in places])
        is_answer = np.array([right_letter(record) == letter for record in records])
        yield "position", (picks if chosen else is_answer & named) & ~self.right, self._plain
        always, asked = always_right(self.answers, self.questions)
        yield "rotation", asked & self.right & ~always, self._rotated

    def _sure(self, row: int) -> list[Said]:
        prediction = self.answers.predictions[row]
        return [
            self._said(f"With a confidence of {prediction.confidence or 0:.0%}", row, prediction)
        ]

    def _marked(self, row: int) -> list[Said]:
        spans = [self.answers.predictions[row].span], self.answers.records[row].spans or ()
        marked, true = (
            ", ".join(f"{s[0]:.1f} to {s[1]:.1f} s" for s in part if s) for part in spans
        )
        return [Said("It marks", marked, False), Said("The evidence is at", true, True)]

    def _shown(self, cue_answers: Mapping[str, CueAnswers], subsets: Subsets) -> Iterator[_Shown]:
        wrong, predictions = ~self.right, self.answers.predictions
        for kind, cues in cue_answers.items():
            follows = cues.misleads & (self.given == cues.pointed)
            yield kind, follows, partial(self._misled, kind, cues)
        yield "accuracy", wrong, self._plain
        otherwise = list(map(is_spelled_otherwise, self.questions.records, predictions))
        yield "spelling", wrong & otherwise, self._plain
        yield "frequency", wrong & self.questions.frequencies.get("rare", False), self._plain
        yield "tail", wrong & subsets.members.get("tail", False), self._plain
        yield from self._of_probes()
        yield from self._of_options()
        if calibration := self.figures.calibration:
            # The quarter of its mistakes that it is surest of, or of its successes least sure of.
            sign = 1 if calibration.excess.value > 0 else -1
            sure = sign * np.array([p.confidence or 0 for p in predictions])
            known = np.array([p.confidence is not None for p in predictions])
            if (among := known & (wrong if sign > 0 else self.right)).any():
                yield "calibration", among & (sure >= np.quantile(sure[among], 0.75)), self._sure
        if self.figures.grounding:
            yield "grounding", _misses(self.answers.records, predictions), self._marked

    def draw(
        self, cue_answers: Mapping[str, CueAnswers], subsets: Subsets
    ) -> dict[str, list[Example]]:
        return _draw(self.questions, self._shown(cue_answers, subsets))


def _misses(records: Sequence[Record], predictions: Sequence[Prediction]) -> Flags:
    pairs = ((r.spans, p.span) for r, p in zip(records, predictions, strict=True))
    return np.array([bool(t and s and overlaps(t, [s])[1][0] < 0.5) for t, s in pairs])
