"""Trying each repair in turn, and keeping those that help on held-out videos."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from mmvqa.audit.data.questions import Questions
from mmvqa.audit.measures.positions import positions
from mmvqa.audit.probing.answers import Answers
from mmvqa.config.splits import Split
from mmvqa.evaluation.calibration import calibration_error
from mmvqa.evaluation.intervals import LEVEL, Bootstrap, Estimate
from mmvqa.evaluation.scoring import is_right
from mmvqa.evaluation.sources import source_of
from mmvqa.io.journal import Journal
from mmvqa.io.predictions import Prediction
from mmvqa.repair.fitting import (
    Apply,
    Fit,
    fit_calibration,
    fit_letter_prior,
    fit_likelihood,
    fit_yes_prior,
    held_out,
    is_miscalibrated,
)
from mmvqa.repair.threshold import Threshold, find_threshold
from mmvqa.repair.trials import Trial, with_choice, with_even_frames
from mmvqa.structures.rotations import rotations, unrotated

ROTATIONS, PREMISE = {"type": "mmvqa.Rotations"}, {"type": "mmvqa.CheckPremise"}
_CHOICES = {"likelihood": "Options scored by likelihood", "letter": "Options as letters"}


@dataclass(frozen=True)
class Variant:
    """A way to ask the model, its repairs, and its answers on held-out videos."""

    name: str
    trial: Trial
    repairs: list[dict[str, Any]]
    answers: list[Prediction]
    is_order_free: bool = False


@dataclass(frozen=True)
class Step:
    """What one repair did to a figure, in percent.

    Attributes:
        measure: ``"accuracy"``, ``"calibration error"``, or ``"declined"``, where ``before`` is
            of a video's own questions and ``after`` of other videos'.
        change: After less before, on the same questions. The calibration error has none.
        reason: Why it was kept or not.
    """

    name: str
    measure: str
    before: float
    after: float
    change: Estimate | None
    kept: bool
    reason: str


@dataclass
class Search:
    """Improves ``best`` step by step. ``steps`` holds all that was tried."""

    best: Variant
    split: Split
    journal: Journal
    steps: list[Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.records = self.split.records
        self.bootstrap = Bootstrap(list(map(source_of, self.records)))

    def right(self, answers: Sequence[Prediction]) -> np.ndarray:
        return np.array(list(map(is_right, self.records, answers)))

    def gain(self, after: Variant, before: Variant, level: float = LEVEL) -> Estimate:
        return self.bootstrap.paired(self.right(after.answers), self.right(before.answers), level)

    def _fitted(
        self, name: str, fit: Fit, base: Variant, apply: Apply | None = None
    ) -> list[Variant]:
        if (settings := fit(list(zip(self.records, base.answers, strict=True)))) is None:
            return []
        answers = held_out(fit, self.records, base.answers, apply)
        return [Variant(name, base.trial, [*base.repairs, settings], answers, base.is_order_free)]

    def _with_likelihood(self, base: Variant, scored: Sequence[Prediction]) -> list[Variant]:
        base.trial.take_scores(scored)
        by_id = {record.id: answer for record, answer in zip(self.records, scored, strict=True)}
        return self._fitted(
            "Letters in every rotation, and likelihood",
            partial(fit_likelihood, by_id),
            base,
            lambda repair, record, answer: repair.joined(record, answer, by_id[record.id]),
        )

    def _choose(self, variants: Sequence[Variant], bias: str | None = None) -> None:
        """Keep the most accurate of those that clearly help, allowing for how many were tried.

        Where the model is biased by place, one helps if it cannot be, and is not clearly worse.
        """
        before, level = self.best, 1 - (1 - LEVEL) / max(len(variants), 1)
        gains = [self.gain(variant, before, level) for variant in variants]
        pairs = list(zip(variants, gains, strict=True))
        helpful = [(v, gain) for v, gain in pairs if bias and v.is_order_free and gain.high >= 0]
        helpful = helpful or [(variant, gain) for variant, gain in pairs if gain.low > 0]
        if helpful:
            self.best = max(helpful, key=lambda pair: pair[1].value)[0]
        for variant, gain in pairs:
            reason = "another does better" if gain.low > 0 else "no clear gain"
            if kept := variant is self.best:
                reason = "more accurate" if gain.low > 0 else f"no longer {bias}"
            old, new = (100 * float(self.right(v.answers).mean()) for v in (before, variant))
            shown = self.gain(variant, before)
            self.steps.append(Step(variant.name, "accuracy", old, new, shown, kept, reason))

    def try_even_frames(self) -> None:
        loaded, repairs = self.best.trial.loaded, self.best.repairs
        if loaded.is_zero_shot and loaded.reader and loaded.model.matcher:
            name = "Evenly spaced frames, not evidence"
            trial = Trial(with_even_frames(loaded), self.split, self.journal).run(name)
            self._choose([Variant(name, trial, repairs, trial.answers(repairs))])

    def _bias(self, trial: Trial) -> str | None:
        """Return what the audit would flag, such as "favours option A", if anything."""
        most = max(len(rotations(record)) for record in self.records)
        turns = {steps: trial.answers(steps=steps) for steps in range(1, most + 1)}
        turned: Any = [
            [unrotated(turns[steps][row], record, steps) for steps in rotations(record)]
            for row, record in enumerate(self.records)
        ]
        answers = Answers(self.records, trial.answers(), rotations=turned)
        found = positions(answers, Questions(self.records, None))
        if not found or found.verdict != "biased":
            return None
        verb = "avoids" if found.avoided else "favours"
        return f"{verb} option {found.avoided or found.favourite}"

    def _plain(self, choice: str) -> Variant:
        """Return the model as it is without repairs, when it chooses in this way."""
        trial, name = self.best.trial, _CHOICES[choice]
        if trial.loaded.reader and trial.loaded.reader.choice != choice:
            loaded = with_choice(trial.loaded, choice)
            trial = Trial(loaded, self.split, self.journal, trial).run(name)
        return Variant(name, trial, [], trial.answers(), not trial.shows_options)

    def try_other_choices(self) -> None:
        start, loaded = self.best, self.best.trial.loaded
        if not loaded.reader or not any(record.options for record in self.records):
            return
        choices = loaded.reader.choices if loaded.is_zero_shot else [loaded.reader.choice]
        plain = {choice: self._plain(choice) for choice in choices}
        variants, bias = [v for v in plain.values() if v.trial is not start.trial], None
        if letters := plain.get("letter"):
            answers = letters.trial.answers([ROTATIONS])
            turned = Variant("Letters in every rotation", letters.trial, [ROTATIONS], answers, True)
            if not start.repairs:
                variants += [
                    *self._fitted("Letters, less their prior", fit_letter_prior, letters),
                    turned,
                ]
                bias = self._bias(start.trial) if start.trial.shows_options else None
            if scored := plain.get("likelihood"):
                variants += self._with_likelihood(turned, scored.answers)
        self._choose(variants, bias)

    def try_yes_prior(self) -> None:
        self._choose(self._fitted('Less the leaning to "yes" or "no"', fit_yes_prior, self.best))

    def try_calibration(self) -> None:
        for variant in self._fitted("Calibrated confidence", fit_calibration, self.best):
            rows = [row for row, a in enumerate(variant.answers) if a.confidence is not None]
            right = self.right(variant.answers)[rows]
            old, new = (
                [v.answers[row].confidence or 0 for row in rows] for v in (self.best, variant)
            )
            errors = calibration_error(old, right), calibration_error(new, right)
            pairs = [(self.records[row], self.best.answers[row]) for row in rows]
            if kept := errors[1] < errors[0] and is_miscalibrated(pairs, variant.repairs[-1]):
                self.best = variant
            reason = "nearer the truth" if kept else "no clear gain"
            self.steps.append(Step(variant.name, "calibration error", *errors, None, kept, reason))

    def try_premise_check(self) -> None:
        base, name = self.best, "Declining what is not in the video"
        found, foreign = base.trial.check_premises(repairs := [*base.repairs, PREMISE])
        wrongly, rightly = ([bool(a.declined) for a in answers] for answers in (found, foreign))
        gain = self.bootstrap.paired(rightly, wrongly)
        if kept := gain.low > 0:
            pairs = zip(base.answers, found, strict=True)
            answers = [replace(answer, declined=checked.declined) for answer, checked in pairs]
            self.best = Variant(name, base.trial, repairs, answers)
        reason = f"{'tells' if kept else 'does not clearly tell'} other videos' questions apart"
        shares = 100 * float(np.mean(wrongly)), 100 * float(np.mean(rightly))
        self.steps.append(Step(name, "declined", *shares, gain, kept, reason))

    def set_threshold(self, max_error: float) -> Threshold | None:
        """Decline by the confidences as the saved model will give them."""
        base = self.best
        final = base.trial.answers(base.repairs)
        confidences = np.array([-1 if a.declined or a.error else a.confidence or 0 for a in final])
        found = find_threshold(confidences, self.right(final), self.bootstrap.videos, max_error)
        if found is not None and found.confidence > confidences[confidences >= 0].min():
            declining = {"type": "mmvqa.DeclineBelow", "confidence": found.confidence}
            self.best = Variant(base.name, base.trial, [*base.repairs, declining], base.answers)
        return found
