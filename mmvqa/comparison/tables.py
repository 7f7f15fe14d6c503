"""The results as tables: for the terminal, in Markdown, in LaTeX, and as CSV."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmvqa.evaluation.grounding import BASELINES, NO_TIME_WORDS
from mmvqa.io.files import atomic_write, write_json
from mmvqa.io.tables.writing import write_table
from mmvqa.messages import printable

FILES = ("results.json", "results.md", "results.csv", "results.tex")

Results = Mapping[str, Any]

_BASELINES = {
    "chance": "Chance",
    "answer_prior": "Commonest answer",
    "first_word": "Commonest answer for the first word",
    "options_only": "Options alone",
    "blind": "Question and options, no video",
}
_GROUNDING = {
    "miop": "mIoP",
    "miou": "mIoU",
    "iou@0.5": "R1@0.5",
    "iou@0.7": "R1@0.7",
    "map": "mAP",
}
_LOST = ("unparsed", "failed", "missing")
_NONE = "-"
_IN_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "`": r"\`{}",
    "[": "{[}",  # After the end of a row, these two would be its arguments.
    "*": "{*}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
# An underscore within a word is only text.
_IN_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Grid:
    """A table of texts. Its rows come in groups, which a rule may set apart."""

    title: str
    header: list[str]
    groups: list[list[list[str]]]


def _ranged(found: Mapping[str, float], sign: str = "") -> str:
    return "{:{sign}.1f} ({:{sign}.1f} to {:{sign}.1f})".format(*_ends(found), sign=f"{sign}z")


def _ends(found: Mapping[str, float]) -> list[float]:
    return [found[name] for name in ("value", "low", "high")]


def _heading(benchmark: Results) -> str:
    count, missing = len(benchmark["tasks"]), len(benchmark["missing_tasks"])
    tasks = f"{max(count, 1)} of {max(count, 1) + missing} tasks" if missing else f"{count} tasks"
    meaning = {
        "accuracy": f"{tasks} pooled" if count or missing else "",
        "accuracy_tasks": f"mean over {tasks}",
        "accuracy_pairs": "both of a pair",
    }[benchmark["metric"]]
    return benchmark["name"] + (f" ({meaning})" if meaning else "")


def _score(cell: Results) -> str:
    if "accuracy" not in cell["metrics"]:
        return "spans only"
    return _ranged(cell["score"]) if cell["complete"] else "some tasks only"


def _scores(results: Results) -> Grid:
    columns, cells = results["benchmarks"], results["cells"]
    texts = {(cell["model"], cell["benchmark"]): _score(cell) for cell in cells}
    models = [
        [model, *(texts.get((model, column["name"]), _NONE) for column in columns)]
        for model in dict.fromkeys(cell["model"] for cell in cells)
    ]
    blind = [
        [label, *(f"{found['value']:.1f}" if found else _NONE for found in row)]
        for name, label in _BASELINES.items()
        if any(row := [column["baselines"].get(name) for column in columns])
    ]
    counts = [
        f"{c['questions']:,}"
        + f" of {c['all_questions']:,}" * (c["questions"] < c["all_questions"])
        for c in columns
    ]
    title = "Accuracy in percent, with 95% intervals over videos"
    return Grid(
        title, ["Model", *map(_heading, columns)], [models, blind, [["Questions", *counts]]]
    )


def _tasks(results: Results, benchmark: Results) -> Grid:
    cells = [cell for cell in results["cells"] if cell["benchmark"] == benchmark["name"]]
    rows = [
        [task, *(_ranged(c["tasks"][task]) if task in c["tasks"] else _NONE for c in cells)]
        for task in benchmark["tasks"]
    ]
    header = ["Task", *(cell["model"] for cell in cells)]
    return Grid(f"Accuracy on each task of {benchmark['name']}", header, [rows])


def _grounding(results: Results, benchmark: Results, group: str) -> Grid:
    """Each model's spans, above the baselines. Those depend on its spans' and clips' lengths."""
    labels = {"": ""} | {f"/{name}": f": {name.replace('_', ' ')}" for name in BASELINES}
    groups = [
        [
            [
                cell["model"] + label,
                *(f"{metrics[name + group + end]:.1f}" for name in _GROUNDING),
                f"{metrics[f'total_spans{group}']:,}",
            ]
            for end, label in labels.items()
            if f"map{group}{end}" in (metrics := cell["metrics"])
        ]
        for cell in results["cells"]
        if cell["benchmark"] == benchmark["name"]
    ]
    title = f"Evidence on {benchmark['name']}" + ", without time words" * bool(group)
    return Grid(title, ["Spans", *_GROUNDING.values(), "Questions"], groups)


def _differences(results: Results) -> Grid:
    columns, rows = results["benchmarks"], dict[str, list[str]]()
    for place, column in enumerate(columns):
        for found in column["differences"]:
            label = f"{found['first']} minus {found['second']}"
            rows.setdefault(label, [label, *[_NONE] * len(columns)])[place + 1] = _ranged(
                found, "+"
            )
    header = ["Models", *(column["name"] for column in columns)]
    return Grid("Paired differences, with 95% intervals", header, [list(rows.values())])


def _declined(metrics: Mapping[str, float]) -> int:
    return round(metrics.get("declined", 0) * metrics["total"] / 100)


def _lost_replies(results: Results) -> Grid:
    rows = []
    for cell in results["cells"]:
        metrics = cell["metrics"]
        counts = [f"{metrics[name]:,} {name}" for name in _LOST if metrics.get(name)]
        if declined := _declined(metrics):
            counts.append(f"{declined:,} declined")
        if "accuracy_answered" in metrics:
            counts[-1] += f" ({metrics['accuracy_answered']:.1f}% of the rest are right)"
        rows.append([cell["model"], cell["benchmark"], ", ".join(counts) or "none"])
    header = ["Model", "Benchmark", "Unparsed, failed, missing or declined"]
    return Grid(
        "Replies with no answer count as wrong, and a declined one by its answer", header, [rows]
    )


def _how_asked(results: Results) -> Grid:
    rows: dict[str, list[str]] = {}
    for cell in results["cells"]:
        settings, frames = cell["settings"], None
        if count := settings.get("frames"):
            frames = f"{settings['fps']:g} a second, up to {count}" if settings["fps"] else count
            frames = f"{frames} frames as {settings['frames_as']}" if "choice" in settings else None
        repairs = [step["type"].removeprefix("mmvqa.") for step in settings.get("repairs", ())]
        extras = [name for name in ("evidence", "subtitles", "speech") if settings.get(name)]
        parts = [frames, settings.get("choice"), *extras, *repairs, settings.get("dtype")]
        other = "from its log" if "logs" in settings else "as it was trained"
        rows[cell["model"]] = [cell["model"], ", ".join(filter(None, parts)) or other]
    return Grid("How each was asked", ["Model", "Settings"], [list(rows.values())])


def grids(results: Results) -> list[Grid]:
    """Return the tables that have any rows. Their text is safe for a terminal."""
    by_task = (_tasks(results, benchmark) for benchmark in results["benchmarks"])
    spans = (
        _grounding(results, benchmark, group)
        for benchmark in results["benchmarks"]
        for group in ("", NO_TIME_WORDS)
    )
    replies = _lost_replies(results), _how_asked(results)
    found = [
        Grid(
            printable(grid.title, 1000),
            [printable(text, 1000) for text in grid.header],
            [[[printable(t, 1000) for t in row] for row in rows] for rows in grid.groups if rows],
        )
        for grid in (_scores(results), _differences(results), *by_task, *spans, *replies)
    ]
    return [grid for grid in found if grid.groups]


def _joined(row: Sequence[str], escape: Callable[[str], str], between: str) -> str:
    return between.join(map(escape, row))


def _for_markdown(text: str) -> str:
    return _IN_MARKDOWN.sub(r"\\\g<0>", text)


def _markdown(results: Results) -> Iterator[str]:
    for grid in grids(results):
        yield f"## {_for_markdown(grid.title)}\n"
        rule = ["---"] * len(grid.header)
        for row in (grid.header, rule, *(row for rows in grid.groups for row in rows)):
            yield f"| {_joined(row, _for_markdown, ' | ')} |"
        yield ""
    yield from (f"- {_for_markdown(printable(note, 2000))}" for note in results["notes"])
    used = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    yield "\n" * bool(results["notes"]) + f"Run with {used}. {FILES[0]} has every setting."
    if results["command"]:
        yield f"\n    {results['command']}"


def _character_for_latex(character: str) -> str:
    """Plain LaTeX has accented Latin letters. Any other character is given by its number."""
    if character.isascii():
        return _IN_LATEX.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"{{[U+{ord(character):04X}]}}"


def _for_latex(text: str) -> str:
    text = "".join(map(_character_for_latex, unicodedata.normalize("NFC", text)))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", re.sub(r"-(?=-)", "-{}", text))


def _latex(results: Results) -> Iterator[str]:
    yield "% These tables need no package."
    for grid in grids(results):
        yield "\\begin{table}[htbp]\n\\centering\\small"
        yield f"\\caption{{{_for_latex(grid.title)}.}}"
        yield f"\\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}"
        for rows in ([grid.header], *grid.groups):
            yield "\\hline"
            yield from (f"{_joined(row, _for_latex, ' & ')} \\\\" for row in rows)
        yield "\\hline\n\\end{tabular}\n\\end{table}"


def _csv_rows(results: Results) -> Iterator[list[Any]]:
    """A row for each figure, with the numbers unrounded."""
    yield [
        "model",
        "benchmark",
        "kind",
        "metric",
        "value",
        "low",
        "high",
        "questions",
        *_LOST,
        "declined",
    ]
    blanks = [None] * (len(_LOST) + 1)
    for column in results["benchmarks"]:
        name, metric, total = column["name"], column["metric"], column["questions"]
        for cell in (cell for cell in results["cells"] if cell["benchmark"] == name):
            counts = *(cell["metrics"].get(lost, 0) for lost in _LOST), _declined(cell["metrics"])
            ends = _ends(cell["score"]) if cell["complete"] else [None] * 3
            yield [cell["model"], name, "model", metric, *ends, total, *counts]
            for task, found in cell["tasks"].items():
                figure = f"accuracy/{task}", *_ends(found), found["questions"]
                yield [cell["model"], name, "task", *figure, *blanks]
        for baseline, found in column["baselines"].items():
            yield [baseline, name, "baseline", metric, *_ends(found), total, *blanks]
        for found in column["differences"]:
            label = f"{found['first']} minus {found['second']}"
            yield [label, name, "difference", metric, *_ends(found), total, *blanks]


def write_results(out: Path, results: Results) -> None:
    as_json, as_markdown, as_csv, as_latex = (out / name for name in FILES)
    write_json(as_json, results)
    write_table(as_csv, _csv_rows(results))
    for path, lines in ((as_markdown, _markdown(results)), (as_latex, _latex(results))):
        with atomic_write(path) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
