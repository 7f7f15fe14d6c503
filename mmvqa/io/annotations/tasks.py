"""Which benchmark some files are, and which of its tasks and pairs each question belongs to."""

import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from mmvqa.io.annotations.benchmark import Benchmark
from mmvqa.io.annotations.recognition import Recognised
from mmvqa.io.records import AVERAGES, Record
from mmvqa.io.tables.table import column_key
from mmvqa.messages import printable

_SPLITS = {"train": "train", "training": "train", "test": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_FOLDERS_ABOVE = 3


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def splits_in(name: str) -> set[str]:
    """Return the splits that a file's name mentions."""
    return {_SPLITS[word] for word in _words(name) if word in _SPLITS}


def _bare(name: str, benchmark: Benchmark) -> str:
    """``4_count``, ``Test_count_question`` and ``mlvu_count`` are all ``count``."""
    others = {*_SPLITS, *_words(benchmark.name), "question", "questions"}
    return "".join(word for word in _words(re.sub(r"\A\d+_", "", name)) if word not in others)


def official_task(benchmark: Benchmark, name: str) -> str | None:
    """Return the task that a file's name or a cell stands for: by its name, or its folder's."""
    tasks, bare = benchmark.tasks, _bare(name, benchmark)
    for found in (
        [task for task in tasks if column_key(task) == column_key(name)],
        [task for task in tasks if bare and _bare(task, benchmark) == bare],
        [task for task in tasks if bare and _bare(tasks[task], benchmark) == bare],
    ):
        if len(found) == 1:
            return found[0]
    return None


def likeliest(benchmarks: Sequence[Benchmark], names: Iterable[str], path: Path) -> Benchmark:
    """Of benchmarks with one layout, return that with most of these tasks, or named in the path."""
    distinct, above = set(names), path.absolute().parts[-_FOLDERS_ABOVE:]

    def evidence(benchmark: Benchmark) -> tuple[int, bool]:
        tasks = {official_task(benchmark, name) for name in distinct} - {None}
        return len(tasks), any(column_key(benchmark.name) in column_key(part) for part in above)

    return max(benchmarks, key=evidence) if benchmarks[1:] else benchmarks[0]


def _column(found: Recognised, name: str, is_stated: bool) -> list[str]:
    columns = found.columns
    if name in found.groups and name not in columns.settings.columns:
        return found.groups[name]
    key = columns.find(name)
    if key is None and is_stated and not columns.is_absent(name):
        key = columns.table.first(name)
    return columns.table.texts(key) if key else []


def _stated_averages(found: Recognised) -> list[str]:
    """Return the column that ``record_line`` writes. A user's own of that name holds numbers."""
    table = found.columns.table
    values = set(table.written(table.name("average"))) - {""} if table.first("average") else None
    return table.texts("average") if values and values.issubset(AVERAGES) else []


def add_tasks(found: Recognised, records: list[Record], owners: Sequence[Benchmark]) -> Benchmark:
    """Give the records their tasks, pairs, sources and average, and return their benchmark."""
    path, named = found.columns.table.path, found.columns.settings.columns
    stated = _stated_averages(found)
    tasks, pairs = (_column(found, name, bool(stated)) for name in ("task", "pair"))
    benchmark = likeliest(owners, set(tasks) - {""} or [path.stem], path)
    average = benchmark.average
    if benchmark.name == "table" and (named.get("task") or named.get("pair")):
        average = "pairs" if named.get("pair") else "tasks"
    if not any(tasks) and "task" not in named and (task := official_task(benchmark, path.stem)):
        tasks = [task] * len(records)
    spellings: dict[str, str] = {}
    for record, task in zip(records, tasks, strict=False):
        if task:
            record.task = spellings.setdefault(task.casefold(), task)
            record.average = average
    for record, pair in zip(records, pairs, strict=False):
        if pair:
            record.pair, record.average = pair, average
    for record, source in zip(records, _column(found, "source", False), strict=False):
        record.source = source or None
    for record, text in zip(records, stated, strict=False):
        record.average = text or record.average
    return benchmark


def warn_of_other_tasks(benchmark: Benchmark, tasks: Collection[str], path: Path) -> list[str]:
    """Warn if these are not the benchmark's tasks, and return the ones that are missing."""
    official = {task: official_task(benchmark, task) for task in tasks}
    if not any(official.values()):
        return []
    missing = [task for task in benchmark.tasks if task not in official.values()]
    faults = []
    if missing:
        count = f"{len(missing)} of {benchmark.name}'s {len(benchmark.tasks)} tasks"
        faults.append(f"lacks {count} ({', '.join(missing)})")
    if others := sorted(task for task in tasks if not official[task]):
        faults.append(f"has tasks that {benchmark.name} has not ({printable(', '.join(others))})")
    if faults:
        warnings.warn(
            f"{path} {' and '.join(faults)}, so its average is not the published one.", stacklevel=2
        )
    return missing
