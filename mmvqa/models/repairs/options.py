"""Repairs of a leaning to one letter, or to "yes"."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from mmvqa.io.predictions import Prediction, with_shares
from mmvqa.io.records import Record
from mmvqa.io.replies.labels import by_text
from mmvqa.io.replies.parser import REQUEST_FAILED
from mmvqa.io.replies.yes_no import YES_NO
from mmvqa.models.repairs.base import Repair, finite
from mmvqa.registry import MODELS
from mmvqa.structures.answerer import Answerer, ModelInput
from mmvqa.structures.rotations import rotated, rotations, unrotated

_TINY = 1e-9


def log_shares(candidates: Sequence[str], answer: Prediction) -> np.ndarray | None:
    """Return each candidate's log-probability, if the answer has them all."""
    known = {ranked["answer"]: ranked["confidence"] for ranked in answer.top or ()}
    if len(known) < 2 or not known.keys() >= set(filter(None, candidates)):
        return None
    return np.log([max(known.get(text, 0), _TINY) for text in candidates])


def both_log_shares(record: Record, answer: Prediction, scored: Prediction) -> np.ndarray | None:
    """Return ``[2, options]``, by the letters and by the likelihood, if both are known."""
    first, second = (log_shares(record.options or (), found) for found in (answer, scored))
    if not record.options or answer.error or first is None or second is None:
        return None
    return np.stack([first, second])


def _support(options: Sequence[str], answer: Prediction) -> np.ndarray | None:
    """Return what one rotation says for each option: its probability, or else a vote."""
    if answer.error or not answer.has_answer or answer.prediction_index == -1:
        return None
    if (found := log_shares(options, answer)) is not None:
        return softmax(found)
    index = answer.prediction_index
    index = by_text(answer.prediction or "", options) if index is None else index
    return 1.0 * (np.arange(len(options)) == index)


@MODELS.register_module()
class Rotations(Repair):
    """Shows every option at every place, and takes the one of the highest mean probability.

    A model with no probabilities votes. It stops once further rotations cannot change the answer.
    """

    def _next_steps(self, record: Record, answers: Sequence[Prediction]) -> range:
        done, count = len(answers), len(rotations(record)) + 1
        if not done:  # Fewer than half could never settle it.
            return range(count // 2 + 1)
        if done == count or any((a.error or "").startswith(REQUEST_FAILED) for a in answers):
            return range(0)
        options = record.options or ()
        found = [s for answer in answers if (s := _support(options, answer)) is not None]
        second, best = np.sort(sum(found, np.zeros(len(options))))[-2:]
        is_settled = best - second > count - done + _TINY
        return range(done, done + (not is_settled))

    def _combined(self, record: Record, answers: Sequence[Prediction]) -> Prediction:
        first, options = answers[0], record.options or ()
        for answer in answers:
            if (answer.error or "").startswith(REQUEST_FAILED):
                return answer
        found = [s for answer in answers if (s := _support(options, answer)) is not None]
        if len(answers) == 1 or not found:
            return first
        shares = np.mean(found, 0)
        # A tie goes by the texts, so that it favours no place.
        texts = (f"{record.question}{text}".encode(errors="surrogatepass") for text in options)
        ranks = list(zip(shares.round(9), map(zlib.crc32, texts), strict=True))
        best = max((place for place, text in enumerate(options) if text), key=ranks.__getitem__)
        return with_shares(replace(first, error=None), record, shares.tolist(), best)

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        records = [asked.sample.record for asked in inputs]
        found: list[list[Prediction]] = [[] for _ in inputs]
        while wanted := [
            (row, steps)
            for row, record in enumerate(records)
            for steps in self._next_steps(record, found[row])
        ]:
            answers = self.model.answer([rotated(inputs[row], steps) for row, steps in wanted])
            for (row, steps), answer in zip(wanted, answers, strict=True):
                found[row].append(unrotated(answer, records[row], steps) if steps else answer)
        return list(map(self._combined, records, found))


@MODELS.register_module()
class AddLikelihood(Repair):
    """Joins what the letters say with each option's likelihood as the reply, which has no order.

    Args:
        model: A local chat model that is shown its options.
        weights: Those of the two log-probabilities.
    """

    def __init__(self, model: Answerer, weights: Sequence[float]) -> None:
        super().__init__(model)
        of_letters, of_likelihood = map(finite, weights)
        self.weights = np.array([of_letters, of_likelihood])

    def joined(self, record: Record, answer: Prediction, scored: Prediction) -> Prediction:
        if (found := both_log_shares(record, answer, scored)) is None:
            return answer
        return with_shares(answer, record, softmax(self.weights @ found).tolist())

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        answers = list(self.model.answer(inputs))
        if rows := [row for row, asked in enumerate(inputs) if asked.sample.record.options]:
            again = [replace(inputs[row], sample=inputs[row].sample.clone()) for row in rows]
            for asked in again:
                asked.sample.scored = True
            for row, scored in zip(rows, self.unrepaired.answer(again), strict=True):
                answers[row] = self.joined(inputs[row].sample.record, answers[row], scored)
        return answers


@MODELS.register_module()
class RemovePrior(Repair):
    """Subtracts what a model says on average from its log-probabilities. It asks nothing more.

    Args:
        model: One that gives probabilities.
        letters: For each number of options, the mean log-probability of each place.
        yes_no: Those of "yes" and "no".
    """

    def __init__(
        self,
        model: Answerer,
        letters: Mapping[str, Sequence[float]] | None = None,
        yes_no: Sequence[float] | None = None,
    ) -> None:
        super().__init__(model)
        given = {int(count): prior for count, prior in dict(letters or {}).items()}
        given |= {0: yes_no} if yes_no else {}
        self.priors = {count: np.array([*map(finite, prior)]) for count, prior in given.items()}
        if any(len(prior) != (count or 2) for count, prior in self.priors.items()):
            raise ValueError("a prior needs one number for each place")

    def repaired(self, record: Record, answer: Prediction) -> Prediction:
        prior = self.priors.get(len(record.options or ()))
        if prior is None or (found := log_shares(record.options or YES_NO, answer)) is None:
            return answer
        return with_shares(answer, record, softmax(found - prior).tolist())
