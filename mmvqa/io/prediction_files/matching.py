"""Which question each row of predictions answers.

An id that comes from a row's place changes when the annotations are sorted. So whatever a row says
of its question is checked, and finds that question again if it has moved.
"""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

from mmvqa.errors import UserError
from mmvqa.io.annotations.labels import split_options, without_labels
from mmvqa.io.annotations.layouts import USUAL_COLUMNS
from mmvqa.io.annotations.options import option_columns, parse_list
from mmvqa.io.annotations.recognition import RARE_COLUMNS
from mmvqa.io.prediction_files.opening import QUESTION_COLUMNS, PredictionFile
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record, normalize_answer
from mmvqa.io.tables.table import Table, cell_text, column_key
from mmvqa.io.video_finder import could_be_one_video, video_stem
from mmvqa.messages import quoted

_PROMPTS = ("input", "prompt", *RARE_COLUMNS["question"])
# A question that is asked of more videos than this is not looked for by its options alone.
_MOST_VIDEOS = 100
# Two benchmarks may share a few ids or questions by chance, but not this share of them.
_CHANCE_OVERLAP = 0.1
_NOT_A_WORD = re.compile(r"[\W_]+")


@dataclass(slots=True)
class Row:
    """A prediction, what its row says of the question, and that question if it is known.

    ``text`` is the question as written, and ``question`` is it without any options inside.
    """

    prediction: Prediction
    video: str
    text: str
    question: str
    options: tuple[str, ...]
    window: list[Any] | None
    record: Record | None = None


@lru_cache(maxsize=1 << 16)
def words_of(text: str) -> str:
    """Tools change a question's case, spaces and punctuation."""
    return _NOT_A_WORD.sub("", normalize_answer(text))


def _written(table: Table, *names: str) -> list[str]:
    key = table.first(*map(column_key, names))
    # Video-MME's videoID is after its video_id.
    return table.written(table.spellings(key)[-1]) if key else [""] * len(table)


def _lists(table: Table, *keys: str) -> list[Any]:
    cells = table.cells(key) if (key := table.first(*keys)) else [None] * len(table)
    cells = [parse_list(cell) if isinstance(cell, str) else cell for cell in cells]
    return [
        cell if type(cell) is list and {list, dict}.isdisjoint(map(type, cell)) else None
        for cell in cells
    ]


def _rows(file: PredictionFile) -> list[Row]:
    table, rows = file.table, []
    ids = table.ids(key) if (key := file.id or file.place) else [""] * len(table)
    windows = _lists(table, "window")
    if {"start", "end", "candidates"} <= table.keys():  # VLMEvalKit's copy of MVBench
        pairs = zip(_written(table, "start"), _written(table, "end"), strict=True)
        windows = [list(pair) for pair in pairs]
    choices = _lists(table, *USUAL_COLUMNS["options"])
    if not any(choices) and (keys := option_columns(table)):
        choices = [list(filter(None, row)) for row in zip(*map(table.texts, keys), strict=True)]
    texts = _written(table, *QUESTION_COLUMNS, *_PROMPTS)
    rare = () if file.id or file.place else RARE_COLUMNS["video"][:-1]
    videos = _written(table, *USUAL_COLUMNS["video"], *rare)
    for id_, video, text, options, window in zip(ids, videos, texts, choices, windows, strict=True):
        question, inline = split_options(text)
        listed = without_labels(list(map(cell_text, options or ())))
        rows.append(Row(Prediction(id_), video, text, question, listed or inline, window))
    return rows


def _option_words(options: Sequence[str]) -> list[str]:
    return list(filter(None, map(words_of, options)))


def _same_window(row: Row, record: Record) -> bool:
    if not (row.window and record.window):
        return True
    try:
        return all(abs(float(a) - b) < 1e-3 for a, b in zip(row.window, record.window, strict=True))
    except (TypeError, ValueError):
        return False


def _is_same(row: Row, record: Record) -> bool:
    if not record.options:
        return words_of(row.text) == words_of(record.question) and _same_window(row, record)
    options = record.options
    return (
        words_of(record.question) in (words_of(row.question), words_of(row.text))
        and (row.options in ((), options) or _option_words(row.options) == _option_words(options))
        and _same_window(row, record)
    )


def _difference(row: Row, record: Record) -> str:
    """Say what differs, allowing for a prompt around the question and for reordered options."""
    shown, known = (
        sorted(_option_words(options or ())) for options in (row.options, record.options)
    )
    if words_of(record.question) not in words_of(row.text):
        return f"asks {quoted(row.question)}, and the annotations {quoted(record.question)}"
    if shown and known and shown != known:
        return f"has other options than the annotations for {quoted(record.question)}"
    if not _same_window(row, record):
        return f"has another window than the annotations for {quoted(record.question)}"
    return ""


def _is_within(row: Row, record: Record) -> bool:
    return not _difference(row, record)


class _Matcher:
    """Gives each question to one row at most."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records, self.taken = records, set[str]()

    @cached_property
    def _by_text(self) -> dict[str, dict[str, list[Record]]]:
        index: dict[str, dict[str, list[Record]]] = {}
        for record in self.records:
            videos = index.setdefault(words_of(record.question), {})
            videos.setdefault(video_stem(record.video), []).append(record)
        return index

    def take(self, row: Row, record: Record | None, test: Callable[[Row, Record], bool]) -> bool:
        if record is None or record.id in self.taken or not test(row, record):
            return False
        row.record = record
        self.taken.add(record.id)
        return True

    def find(self, row: Row, test: Callable[[Row, Record], bool]) -> bool:
        """Look a question up by its text, if that and the row's video leave only one video."""
        videos = self._by_text.get(words_of(row.text)) or self._by_text.get(
            words_of(row.question), {}
        )
        if row.video:
            found = videos.get(video_stem(row.video), [])
            found = [record for record in found if could_be_one_video(row.video, record.video)]
        else:
            found = [*chain(*videos.values())] if len(videos) <= _MOST_VIDEOS else []
        found = [record for record in found if test(row, record)]
        found = [record for record in found if record.video == row.video] or found
        one_video = len({record.video for record in found}) == 1
        return one_video and any(self.take(row, record, test) for record in found)


def _own_id(record: Record) -> str:
    """Return the id that a question of a folder has in its task's file."""
    return record.id.removeprefix(f"{record.task}/") if record.task else record.id


def _alias(record: Record, name: str) -> str | None:
    return record.aliases.get(name) if record.aliases else None


def _by_name(
    file: PredictionFile, rows: list[Row], records: Sequence[Record], is_task: bool = False
) -> list[Any]:
    """Return the question that each row's id or place names, or None.

    ``is_task`` says that the records are one task of a folder, and the rows are about it alone.
    """
    if file.place:
        known = {str(place): record for place, record in enumerate(records)}
        is_one_file = is_task or all(_own_id(record) == record.id for record in records)
        if is_one_file and _alias(records[0], "place"):
            known = {_alias(record, "place") or "": record for record in records}
    elif file.id == "idx" and _alias(records[0], "idx"):
        known = {_alias(record, "idx") or "": record for record in records}
        known = known if len(known) == len(records) else {}
    else:
        known = {_own_id(r) if is_task else r.id: r for r in records if file.id}
    return [
        known.get(f"{row.video}_{row.prediction.id}") or known.get(row.prediction.id)
        for row in rows
    ]


def _with_idx(file: PredictionFile, records: Sequence[Record]) -> PredictionFile:
    """Take ``idx`` for the id only if the questions bear that out: it may just count the rows."""
    table = file.table
    if file.id or file.place or not table.first("idx"):
        return file
    given = set(table.written(table.name("idx")))
    ids = {name for record in records for name in (record.id, _own_id(record))}
    if given <= ids or any(_alias(record, "idx") for record in records):
        return replace(file, id="idx") if "" not in given else file
    if table.first(*map(column_key, QUESTION_COLUMNS)):
        return file
    if given >= ids and not all(map(str.isdecimal, given)):  # The annotations are a subset.
        return replace(file, id="idx")
    raise UserError(
        f"{table.path}: its idx has values such as {quoted(min(given - ids))} that are no id of "
        "a question. Give the annotations of the same split, or if these are ids, add "
        "--id-column idx."
    )


def _choose_task(
    file: PredictionFile, rows: list[Row], records: Sequence[Record]
) -> Sequence[Record]:
    """Of a folder's questions, return the task whose ids or places the rows have, or else all."""
    tasks: dict[str, list[Record]] = {}
    for record in records:
        if _own_id(record) == record.id or not (file.id or file.place):
            return records
        tasks.setdefault(record.task or "", []).append(record)
    if file.id and not {record.id for record in records}.isdisjoint(r.prediction.id for r in rows):
        return records
    choices = {**tasks, "": records}
    named = {task: _by_name(file, rows, group, bool(task)) for task, group in choices.items()}
    fits = {task: _fit(rows, named[task], group) for task, group in choices.items()}
    if not any(map(any, fits.values())):  # Nothing but their ids or places tells.
        fits = {task: (sum(map(bool, found)), 0) for task, found in named.items()}
        if file.place:  # Every task has a place 0.
            is_whole = len(rows) == len(records)
            fits = {task: (int(is_whole or bool(task)), is_whole and not task) for task in fits}
    best = [task for task in tasks if fits[task] == max(fits.values()) and any(fits[task])]
    if len(best) > 1:
        stem = column_key(file.table.path.stem)
        best = [task for task in best if column_key(task) in stem] or best
        best = [t for t in best if not any(t != u and column_key(t) in column_key(u) for u in best)]
        if len(best) > 1 or column_key(best[0]) not in stem:
            raise UserError(
                f"{file.table.path} does not say which task it answers. Put the task in its name "
                f"({', '.join(tasks)}), or give that task's file as the annotations."
            )
    return tasks[best[0]] if best else records


def _fit(rows: list[Row], named: list[Any], records: Sequence[Record]) -> tuple[int, int]:
    """Count the rows that ask one of these questions, and those that ask the one they name."""
    texts = {words_of(record.question) for record in records}
    agree = [
        bool(record and (row.text or row.video))
        and (not row.text or _is_within(row, record))
        and (not row.video or could_be_one_video(row.video, record.video))
        for row, record in zip(rows, named, strict=True)
    ]
    found = (same or words_of(row.question) in texts for row, same in zip(rows, agree, strict=True))
    return sum(found), sum(agree)


def _check_by_text(
    table: Table, rows: list[Row], named: list[Any], records: Sequence[Record], by_place: bool
) -> None:
    matcher = _Matcher(records)
    left = [(n, row, record) for n, (row, record) in enumerate(zip(rows, named, strict=True))]

    def is_named(row: Row, record: Record | None, test: Callable[[Row, Record], bool]) -> bool:
        if by_place and record and row.video and not could_be_one_video(row.video, record.video):
            return False
        return matcher.take(row, record, test)

    for test in (_is_same, _is_within):
        left = [(n, row, record) for n, row, record in left if not is_named(row, record, test)]
        left = [(n, row, record) for n, row, record in left if not matcher.find(row, test)]
    counts = Counter((row.prediction.id, row.video) for row in rows)
    # The same row twice is reported later, as a second prediction.
    for _, row, record in left:
        if record and (counts[row.prediction.id, row.video] > 1) and _is_within(row, record):
            row.record = record
    changed = [
        (n, row, record) for n, row, record in left if record and record.id not in matcher.taken
    ]
    if differing := [(n, row, record) for n, row, record in changed if row.question]:
        number, row, record = differing[0]
        difference = (
            _difference(row, record) or f"is about another video than {quoted(record.video)}"
        )
        problem = f"the row {difference}."
        if by_place or 2 * len(differing) > len(matcher.taken) + len(changed):
            raise table.error(number, f"{problem} Give the file that it was made from.")
        problem += f" {len(differing):,} rows differ so, and are scored by their ids."
        warnings.warn(str(table.error(number, problem)), stacklevel=2)
    for _, row, record in changed:
        row.record = record


def match_rows(file: PredictionFile, records: Sequence[Record], has_ids: bool) -> list[Row]:
    """Return the rows. Each has its question's id, or else one that no question has."""
    file, ids = _with_idx(file, records), {record.id for record in records}
    table, rows = file.table, _rows(file)
    task = _choose_task(file, rows, records)
    is_task, records = task is not records, task
    named = _by_name(file, rows, records, is_task)
    has_ids |= file.id == "idx" and bool(_alias(records[0], "idx"))
    by_place = bool(file.place) or not has_ids
    # Beside ids, a prompt may be the same in every row, and say nothing of the question.
    pairs = zip(rows, named, strict=True)
    if has_texts := any(row.text for row in rows) and (
        not file.id
        or table.first(*map(column_key, QUESTION_COLUMNS))
        or any(record and _is_within(row, record) for row, record in pairs)
        or (
            not file.settings.id_column
            and 2 * len({row.text for row in rows} - {""}) > len(rows) + 1
        )
    ):
        _check_by_text(table, rows, named, records, by_place)
    else:
        for row, record in zip(rows, named, strict=True):
            row.record, row.options = record, ()
    can_move = file.place or (by_place and len({r.video for r in records}) < len(records))
    distinct = len({(row.text, row.options, row.video, str(row.window)) for row in rows})
    if can_move and any(named) and (not has_texts or 2 * distinct <= len(rows)):
        warnings.warn(
            f"{table.path} has no question texts that tell its rows apart, so it is matched by the "
            "order of the annotations' rows. If they were sorted or edited, the scores are wrong.",
            stacklevel=2,
        )
    if not any(row.record for row in rows):
        what, given, known = "ids", rows[0].prediction.id, records[0].id
        if not file.id:
            what = "questions"
            given, known = (f"{first.video} {first.question}" for first in (rows[0], records[0]))
        raise UserError(
            f"{table.path} has predictions for none of the questions: its {what} look like "
            f"{quoted(given)}, theirs like {quoted(known)}. Give the annotations of the same split."
            + " If their ids were not read, add --column id=NAME."
            * (not has_ids)
        )
    matched = sum(row.record is not None for row in rows)
    if matched < _CHANCE_OVERLAP * min(len(rows), len(records)):
        raise UserError(
            f"{table.path} has {len(rows):,} predictions, and only {matched:,} are for any of the "
            f"{len(records):,} questions. Give the annotations that it was made from."
        )
    for number, row in enumerate(rows):
        if row.record:
            row.prediction.id = row.record.id
        elif row.prediction.id in ids or not file.id or row.video or is_task:
            row.prediction.id = f"{table.path}, {table.where(number)} ({number})"
    return rows
