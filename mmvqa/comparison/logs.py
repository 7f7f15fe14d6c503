"""Other tools' logs as rows of the table: which benchmark each answers, and whose it is."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmvqa.comparison.questions import Questions
from mmvqa.errors import UserError
from mmvqa.io.prediction_files import read_predictions
from mmvqa.io.prediction_files.opening import PredictionSettings
from mmvqa.messages import listing

# lmms-eval names a log by its time and its task, in a folder that is named for the model. Nor
# do these words name one.
_NO_NAME = re.compile(
    r"(?i)[\d_]+samples(?:_.*)?|[-_. ]*(?:(?:pred(?:iction)?|result|dump|output|answer|log)s?)?"
)


@dataclass(frozen=True)
class Log:
    """A file, its benchmark, and the ids of the questions there that it answers."""

    path: Path
    questions: Questions
    ids: frozenset[str]


def _matched(path: Path, questions: Questions, settings: PredictionSettings) -> Log:
    records = questions.file.records
    with warnings.catch_warnings(action="ignore"):  # They come again when it is scored.
        found = read_predictions([path], records, questions.file.has_ids, settings)
    ids = frozenset(found.keys() & {record.id for record in records})
    if 2 * len(ids) < min(len(found), len(records)):
        raise UserError(
            f"Only {len(ids):,} of {len(found):,} rows of {path} are {questions.name}'s."
        )
    return Log(path, questions, ids)


def place_log(path: Path, columns: Sequence[Questions], settings: PredictionSettings) -> Log:
    """Find a log's benchmark by its rows or, where their ids fit several, by its name."""
    fits, faults = [], dict[str, None]()
    for questions in columns:
        try:
            fits.append(_matched(path, questions, settings))
        except UserError as error:
            faults[str(error)] = None
    if not fits:
        raise UserError("\n".join([f"{path} fits no benchmark."] * (len(faults) > 1) + [*faults]))
    named = [log for log in fits if _unnamed(log) != path.stem]
    if len(candidates := named or fits) == 1:
        return candidates[0]
    names = listing(log.questions.name for log in fits)
    raise UserError(f"{path} could answer any of these. Put one's name in its own:\n{names}")


def _without(stem: str, word: str) -> str:
    return re.sub(rf"(?i)(?:\A|[-_. ]){re.escape(word)}(?![^-_. ])", "", stem, count=1)


def _unnamed(log: Log) -> str:
    """Return a log's stem without its benchmark's name, as it is given or as it is known."""
    questions = log.questions
    return _without(_without(log.path.stem, questions.name), questions.file.benchmark.name)


def _short_name(log: Log) -> str:
    name, records = _unnamed(log), log.questions.file.records
    tasks = {record.task for record in records if record.id in log.ids and record.task}
    for word in sorted(tasks):
        name = _without(name, word)
    return log.path.absolute().parent.name if _NO_NAME.fullmatch(name) else name.lstrip("-_. ")


_NAMES: tuple[Callable[[Log], str], ...] = (
    _short_name,
    lambda log: f"{log.path.absolute().parent.name}/{_short_name(log)}",
    lambda log: str(log.path),
)


def _overlap(logs: Sequence[Log]) -> bool:
    answered = [(log.questions.name, id_) for log in logs for id_ in log.ids]
    return len(set(answered)) < len(answered)


def by_model(logs: Sequence[Log], level: int = 0) -> Mapping[str, list[Log]]:
    """Name each log's model by what its name has besides the benchmark's and the task's.

    Logs of one name that answer the same question are of two models, and get longer names.
    """
    groups: dict[str, list[Log]] = {}
    for log in logs:
        groups.setdefault(_NAMES[level](log), []).append(log)
    named: dict[str, list[Log]] = {}
    for name, group in groups.items():
        is_mixed = _overlap(group) and level + 1 < len(_NAMES)
        named |= by_model(group, level + 1) if is_mixed else {name: group}
    return named
