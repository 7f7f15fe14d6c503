"""Fitting the repairs' few numbers, and judging them on videos that they were not fitted to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, expit, log_softmax

from mmvqa.audit.next_steps.question_sets import VIDEOS_TO_REPAIR
from mmvqa.evaluation.intervals import numbered
from mmvqa.evaluation.scoring import is_right
from mmvqa.evaluation.sources import source_of
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.models.repairs.base import wrapped
from mmvqa.models.repairs.confidence import kind_of, log_odds
from mmvqa.models.repairs.options import both_log_shares, log_shares
from mmvqa.structures.answerer import Answerer

Pair = tuple[Record, Prediction]
Apply = Callable[[Any, Record, Prediction], Prediction]
Fit = Callable[[Sequence[Pair]], dict[str, Any] | None]
"""Returns a repair's config, or None if the answers do not allow it."""

FOLDS = VIDEOS_TO_REPAIR
_LEAST_ANSWERS = 20
_FALSE_ALARMS = 0.05


def _built(settings: Mapping[str, Any]) -> Any:
    """Return a repair for answers that are already at hand, and so around no model."""
    return wrapped(cast(Answerer, None), [settings])


def _priors(pairs: Sequence[Pair], with_options: bool) -> dict[str, list[float]]:
    """Return the mean log-probability of each place, by their number. It needs no labels."""
    rows: dict[str, list[np.ndarray]] = {}
    for record, answer in pairs:
        candidates = record.options or YES_NO
        found = log_shares(candidates, answer) if bool(record.options) == with_options else None
        if found is not None and all(candidates):
            rows.setdefault(str(len(candidates)), []).append(found)
    enough = {count: found for count, found in rows.items() if len(found) >= _LEAST_ANSWERS}
    return {count: np.mean(found, 0).round(3).tolist() for count, found in enough.items()}


def fit_letter_prior(pairs: Sequence[Pair]) -> dict[str, Any] | None:
    found = _priors(pairs, True)
    return {"type": "mmvqa.RemovePrior", "letters": found} if found else None


def fit_yes_prior(pairs: Sequence[Pair]) -> dict[str, Any] | None:
    found = _priors(pairs, False)
    return {"type": "mmvqa.RemovePrior", "yes_no": found["2"]} if found else None


def fit_likelihood(
    scored: Mapping[str, Prediction], pairs: Sequence[Pair]
) -> dict[str, Any] | None:
    """Return the two weights under which the right options are likeliest."""
    rows = [
        (found, record.answer_index)
        for record, answer in pairs
        if (found := both_log_shares(record, answer, scored[record.id])) is not None
    ]
    if len(rows) < _LEAST_ANSWERS:
        return None
    # Padding is as unlikely as an empty option.
    shares = np.full((len(rows), 2, max(found.shape[1] for found, _ in rows)), -1e3)
    for row, (found, _) in enumerate(rows):
        shares[row, :, : found.shape[1]] = found
    rights = np.arange(len(rows)), np.array([index for _, index in rows])

    def loss(weights: np.ndarray) -> float:
        return -log_softmax(weights @ shares, 1)[rights].sum() + (weights**2).sum() / 10

    weights = minimize(loss, [1, 0.1], bounds=[(0.01, None)] * 2).x
    return {"type": "mmvqa.AddLikelihood", "weights": weights.round(4).tolist()}


def _platt(odds: np.ndarray, right: np.ndarray) -> list[float]:
    """Return the slope and the intercept. Platt's softened targets keep them finite."""
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    inputs = np.stack([odds, np.ones_like(odds)], 1)

    def loss(fit: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ fit
        gradient = inputs.T @ (expit(logits) - targets)
        return (np.logaddexp(0, logits) - targets * logits).sum(), gradient

    # A slope below 0 would turn the order of the confidences round.
    return minimize(loss, [0, 0], jac=True, bounds=[(0, None), (None, None)]).x.round(4).tolist()


def fit_calibration(pairs: Sequence[Pair]) -> dict[str, Any] | None:
    rows: dict[str, list[tuple[float, bool]]] = {}
    for record, answer in pairs:
        if answer.confidence is not None and not answer.error:
            found = log_odds(answer.confidence), is_right(record, answer)
            rows.setdefault(kind_of(record, answer), []).append(found)
    fits = {
        kind: _platt(*map(np.array, zip(*answers, strict=True)))
        for kind, answers in rows.items()
        if len(answers) >= _LEAST_ANSWERS
    }
    return {"type": "mmvqa.Calibrate", "fits": fits} if fits else None


def is_miscalibrated(pairs: Sequence[Pair], settings: Mapping[str, Any]) -> bool:
    """Say whether a calibration explains the answers better than luck would: a likelihood ratio."""
    repair, gain = _built(settings), 0.0
    for record, answer in pairs:
        sign = 1 if is_right(record, answer) else -1
        old, new = (
            sign * log_odds(a.confidence or 0) for a in (answer, repair.repaired(record, answer))
        )
        gain += np.logaddexp(0, -old) - np.logaddexp(0, -new)
    return bool(chdtrc(2 * len(settings["fits"]), max(2 * gain, 0)) < _FALSE_ALARMS)


def held_out(
    fit: Fit, records: Sequence[Record], answers: Sequence[Prediction], apply: Apply | None = None
) -> list[Prediction]:
    """Return each answer under a repair that was fitted to the videos of other sources."""
    videos, names = numbered(list(map(source_of, records)))
    folds = (np.random.default_rng(0).permutation(len(names)) % FOLDS)[videos]
    found = list(answers)
    for fold in range(FOLDS):
        others = np.flatnonzero(folds != fold).tolist()
        if settings := fit([(records[row], answers[row]) for row in others]):
            repair = _built(settings)
            for row in np.flatnonzero(folds == fold).tolist():
                if not answers[row].error:
                    found[row] = (apply or type(repair).repaired)(
                        repair, records[row], answers[row]
                    )
    return found
