"""A folder of task files as one benchmark."""

import warnings
from dataclasses import replace
from pathlib import Path

from mmvqa.errors import UserError
from mmvqa.io.annotations.benchmark import Benchmark
from mmvqa.io.annotations.catalog import benchmarks
from mmvqa.io.annotations.joins import questions_beside
from mmvqa.io.annotations.recognition import NoQuestionsError
from mmvqa.io.annotations.settings import Settings
from mmvqa.io.annotations.single_file import AnnotationFile, ReadFile, read_file
from mmvqa.io.annotations.tasks import likeliest, official_task, splits_in, warn_of_other_tasks
from mmvqa.io.annotations.unsupported import UnsupportedError
from mmvqa.io.tables import tables_in
from mmvqa.io.tables.table import column_key
from mmvqa.io.video_finder import below
from mmvqa.messages import listing, printable

# Where MVBench, TVBench, MLVU and TempCompass keep their task files, beside the videos.
_INNER_FOLDERS = ("json", "questions")


def home_of(annotations: Path) -> Path:
    """Return the folder that a benchmark's videos are below, unless the user names another."""
    is_inner = annotations.resolve().name in _INNER_FOLDERS
    return annotations if annotations.is_dir() and not is_inner else annotations.parent


def task_files(folder: Path) -> dict[Path, str]:
    """Return a folder's tables, each with the name that may be its task's."""
    for place in (*(folder / name for name in _INNER_FOLDERS), folder):
        if files := tables_in(place):
            return {file: file.stem for file in files}
    # The Hugging Face Hub keeps each task's table in a folder of that name.
    inner = sorted(place for place in folder.glob("[!.]*") if place.is_dir())
    return {file: place.name for place in inner for file in tables_in(place)}


def read_folder(folder: Path, settings: Settings) -> AnnotationFile:
    """Read a folder's task files. If it has only one file of questions and no task, read that."""
    names = {path: name for path, name in task_files(folder).items() if not questions_beside(path)}
    read: dict[Path, ReadFile] = {}
    errors: dict[Path, UserError] = {}
    for path in names:
        try:
            read[path] = read_file(path, settings)
        except UserError as error:
            errors[path] = error
    broken = [
        p for p, e in errors.items() if not isinstance(e, NoQuestionsError | UnsupportedError)
    ]
    asking = sorted([*read, *broken])
    if len({split for path in asking for split in splits_in(f"{names[path]} {path.stem}")}) > 1:
        raise _refusal(folder, "holds several splits, which must not be mixed", asking)
    if not read:
        reasons = listing(errors.values()) or "  It has no CSV, TSV, JSON, xlsx or Parquet file."
        raise UserError(f"{folder} holds no questions that can be read:\n{reasons}")
    benchmark = _benchmark(folder, read, names)
    tasks = _tasks(folder, benchmark, read, names, settings)
    needed = [p for p in broken if not (tasks and benchmark.tasks)]
    if needed := needed or [p for p in broken if official_task(benchmark, names[p])]:
        raise UserError("\n".join(str(errors[path]) for path in needed))
    if not tasks and len(read) > 1:
        raise _refusal(folder, "holds tables that are not the tasks of a known benchmark", asking)
    for path in names:
        if path in errors:
            has_none = isinstance(errors[path], NoQuestionsError)
            reason = f"{path} has no questions." if has_none else errors[path]
            warnings.warn(f"{path.name} is left out: {reason}", stacklevel=2)
        elif tasks and path not in tasks.values():
            reason = f"{path} is no task of {benchmark.name}."
            warnings.warn(f"{path.name} is left out: {reason}", stacklevel=2)
    if not tasks:
        return next(iter(read.values())).file
    file = _joined(folder, benchmark, {task: read[path].file for task, path in tasks.items()})
    file.missing_tasks = warn_of_other_tasks(benchmark, tasks, folder)
    return file


def _refusal(folder: Path, problem: str, paths: list[Path]) -> UserError:
    shown = listing(printable(path.relative_to(folder)) for path in paths)
    return UserError(f"{folder} {problem}. Give one of its files:\n{shown}")


def _task_names(found: ReadFile, name: str) -> set[str]:
    """Return the tasks that a file's rows name, or else the file's own name."""
    return {record.task for record in found.file.records if record.task} or {name}


def _benchmark(folder: Path, read: dict[Path, ReadFile], names: dict[Path, str]) -> Benchmark:
    """Return the benchmark that all the files are of, but for plain tables."""
    known = {path: found for path, found in read.items() if found.file.layout != "table"} or read
    shared = [b for b in benchmarks() if all(b in found.owners for found in known.values())]
    if not shared:
        kinds = ", ".join(sorted({found.file.benchmark.name for found in known.values()}))
        raise _refusal(folder, f"holds the files of several benchmarks ({kinds})", list(known))
    tasks = (task for path, found in known.items() for task in _task_names(found, names[path]))
    return likeliest(shared, [*tasks, *(names[path] for path in names.keys() - read)], folder)


def _tasks(
    folder: Path,
    benchmark: Benchmark,
    read: dict[Path, ReadFile],
    names: dict[Path, str],
    settings: Settings,
) -> dict[str, Path]:
    """Return each task's file, in the benchmark's order of tasks."""
    tasks: dict[str, Path] = {}
    for path, found in read.items():
        name, *more = _task_names(found, names[path])
        takes_any = not benchmark.tasks and benchmark.average == "tasks"
        task = name if takes_any else official_task(benchmark, name)
        if more or task is None:
            continue
        if benchmark not in found.owners:  # One more column, such as an id, may hide its layout.
            marks = (set(map(column_key, layout.marks)) for layout in benchmark.layouts)
            if not any(map(found.table.keys().issuperset, marks)):
                continue
            read[path] = read_file(path, replace(settings, layout=benchmark.name))
        if tasks.setdefault(task, path) != path:
            raise _refusal(folder, f"has two files for the task {task}", [tasks[task], path])
    return {task: tasks[task] for task in benchmark.tasks or tasks if task in tasks}


def _joined(folder: Path, benchmark: Benchmark, files: dict[str, AnnotationFile]) -> AnnotationFile:
    """Put each task's name before its ids, and its folder before its videos."""
    for task, file in files.items():
        for record in file.records:
            record.id, record.type = f"{task}/{record.id}", record.type or task
            record.video = below(benchmark.tasks.get(task, ""), record.video)
            record.task, record.average = task, benchmark.average
    parts = files.values()
    return AnnotationFile(
        folder,
        [record for file in parts for record in file.records],
        benchmark.name,
        list({name: None for file in parts for name in file.unused_columns}),
        [f"{printable(file.path.name)}: {line}" for file in parts for line in file.duplicate_ids],
        all(file.has_ids for file in parts),
        benchmark,
        sum(file.left_out for file in parts),
    )
