"""Ways to answer that need no model and no video."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy import optimize, sparse

from mmvqa.audit.shortcuts.cues import answer_of, indicators, words
from mmvqa.evaluation.intervals import numbered
from mmvqa.evaluation.sources import source_of
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, normalize_answer, scored_answer
from mmvqa.io.replies.yes_no import YES_NO

Baseline = Callable[[Sequence[Record], Sequence[Record]], list[Prediction]]
"""Learns from the first questions, and answers the second."""

_FOLDS = 5
_MAX_STEPS = 100
_MAX_WORDS = 12  # Of a question and of an option, where each is paired with each.
_UNSEEN = 2  # Counts that no answer gets, so that a rare phrase has little say.
_ROWS_AT_ONCE = 500


def chance(record: Record) -> float:
    """Return how often a random option, or a random "yes" or "no", is right."""
    if record.options:
        return len(record.right_indices or "1") / len([*filter(None, record.options)])
    return 0.5 * (scored_answer(record.answer or "") in YES_NO)


def _choose(record: Record, index: int) -> Prediction:
    return Prediction(record.id, (record.options or ())[index], index)


def _commonest(
    known: Sequence[Record], asked: Sequence[Record], key: Callable[[Record], str]
) -> list[Prediction]:
    overall = Counter(map(answer_of, known))
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in known:
        groups[key(record)][answer_of(record)] += 1
    best = {name: counts.most_common(1)[0][0] for name, counts in groups.items()}
    fallback = overall.most_common(1)[0][0] if overall else None
    predictions = []
    for record in asked:
        if record.options:
            counts, texts = groups[key(record)], map(normalize_answer, record.options)
            ranks = [(counts[text], overall[text]) for text in texts]
            predictions.append(_choose(record, ranks.index(max(ranks))))
        else:
            predictions.append(Prediction(record.id, best.get(key(record), fallback)))
    return predictions


def answer_prior(known: Sequence[Record], asked: Sequence[Record]) -> list[Prediction]:
    """Give the commonest answer, or the option that was most often the answer."""
    return _commonest(known, asked, lambda record: "")


def first_word_prior(known: Sequence[Record], asked: Sequence[Record]) -> list[Prediction]:
    """Give the commonest answer among the questions that start with the same word."""
    return _commonest(known, asked, lambda record: "".join(words(record.question)[:1]))


def _option_traits(record: Record) -> list[list[str]]:
    """Describe each option by its text, its words, its place, and how many are longer."""
    options = record.options or ()
    return [
        [
            f"text {normalize_answer(option)}",
            f"place {place}",
            f"longer {sum(len(other) > len(option) for other in options)}",
            *words(option),
        ]
        for place, option in enumerate(options)
    ]


def _linear_choice(
    known: Sequence[Record], asked: Sequence[Record], describe: Callable[[Record], list[list[str]]]
) -> list[Prediction]:
    """Choose by a softmax over a linear score of each option's traits."""
    taught = [record for record in known if record.options and record.answer_index is not None]
    sizes = np.array([len(record.options or ()) for record in (*taught, *asked)])
    starts = np.cumsum([0, *sizes])
    traits, _ = indicators([row for record in (*taught, *asked) for row in describe(record)])
    taught_traits, firsts = traits[: starts[len(taught)]], starts[: len(taught)]
    right = firsts + np.array([record.answer_index for record in taught], int)
    owner = np.repeat(np.arange(len(taught)), sizes[: len(taught)])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = taught_traits @ weights
        totals = np.logaddexp.reduceat(scores, firsts)
        slopes = np.exp(scores - totals[owner])
        slopes[right] -= 1
        value = (totals - scores[right]).sum() + weights @ weights / 2
        return value, taught_traits.T @ slopes + weights

    weights = np.zeros(traits.shape[1])
    if taught:
        limits = {"maxiter": _MAX_STEPS}
        weights = optimize.minimize(loss, weights, jac=True, method="L-BFGS-B", options=limits).x
    scores = np.split(traits @ weights, starts[1:-1])[len(taught) :]
    return [_choose(record, int(row.argmax())) for record, row in zip(asked, scores, strict=True)]


def options_only(known: Sequence[Record], asked: Sequence[Record]) -> list[Prediction]:
    """Choose without the question."""
    return _linear_choice(known, asked, _option_traits)


def _traits_with_question(record: Record) -> list[list[str]]:
    """Add how many words each option shares with the question, and its words beside those."""
    question, rows = words(record.question)[:_MAX_WORDS], _option_traits(record)
    for option, traits in zip(record.options or (), rows, strict=True):
        option_words = words(option)[:_MAX_WORDS]
        traits.append(f"shared {len(set(option_words) & set(question))}")
        traits += [f"{first} & {second}" for first in question for second in option_words]
    return rows


def _phrases(record: Record) -> list[str]:
    tokens = words(record.question)
    starts = [" ".join(["^", *tokens[:count]]) for count in range(4)]
    return [*starts, *tokens, *map(" ".join, pairwise(tokens)), " ".join(["=", *tokens])]


def _by_phrases(known: Sequence[Record], asked: Sequence[Record]) -> list[Prediction]:
    """Let each word and phrase vote for its answers, with more weight the more they agree."""
    answers, texts = numbered([answer_of(record) for record in known])
    has, _ = indicators([_phrases(record) for record in (*known, *asked)])
    labels = sparse.csr_array((np.ones(len(known)), (np.arange(len(known)), answers)))
    counts = has[: len(known)].T @ labels
    shares = sparse.diags_array(1 / (counts.sum(1) + _UNSEEN)) @ counts
    votes, predictions = sparse.csr_array(shares).power(2), []
    for start in range(0, len(asked), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        best = (has[len(known) :][rows] @ votes).toarray().argmax(1)
        predictions += [Prediction(r.id, texts[i]) for r, i in zip(asked[rows], best, strict=True)]
    return predictions


def blind(known: Sequence[Record], asked: Sequence[Record]) -> list[Prediction]:
    """Answer from all that is written: the question, and any options."""
    found: dict[str, Prediction] = {}
    if choices := [record for record in asked if record.options]:
        found |= {p.id: p for p in _linear_choice(known, choices, _traits_with_question)}
    if known and (others := [record for record in asked if not record.options]):
        found |= {p.id: p for p in _by_phrases(known, others)}
    return [found.get(record.id) or Prediction(record.id) for record in asked]


def suited(multiple_choice: bool) -> dict[str, Baseline]:
    """Return the baselines for some questions, by name."""
    methods: dict[str, Baseline] = {"answer_prior": answer_prior, "first_word": first_word_prior}
    return methods | ({"options_only": options_only} if multiple_choice else {}) | {"blind": blind}


def folds(records: Sequence[Record]) -> list[tuple[list[int], list[int]]]:
    """Cut questions by source. Return, for each part, the rows outside it and the rows in it."""
    parts = numbered(list(map(source_of, records)))[0] % _FOLDS
    return [
        (np.flatnonzero(parts != part).tolist(), np.flatnonzero(parts == part).tolist())
        for part in np.unique(parts)
    ]


def predict(
    baseline: Baseline, training: Sequence[Record] | None, asked: Sequence[Record]
) -> list[Prediction]:
    """Answer from the training questions or, with none, from the other sources' questions."""
    if training is not None:
        return baseline(training, asked)
    found: dict[int, Prediction] = {}
    for others, held_out in folds(asked):
        answers = baseline([asked[row] for row in others], [asked[row] for row in held_out])
        found.update(zip(held_out, answers, strict=True))
    return [found[row] for row in range(len(asked))]
