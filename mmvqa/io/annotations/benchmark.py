"""What is known of a benchmark: its files, its prompts, its tasks and its average."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mmvqa.errors import UserError
from mmvqa.io.annotations.layouts import ANSWER_FORMS, USUAL_COLUMNS, Layout
from mmvqa.io.records import AVERAGES


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A benchmark, as data. ``register_benchmark`` makes it known.

    Attributes:
        name: Its name, which ``--layout`` takes.
        layouts: What its files look like.
        prompt: The template for multiple choice with shown options, or None if it prescribes none.
            ``{question}`` is the question, ``{options}`` gives lines such as "A. text", and
            ``{options:(A)}`` lines such as "(A) text".
        open_prompt: The same for open and yes/no questions.
        tasks: Each task's name, which is also its file's, and the folder that holds its videos, or
            ``""`` if it has none of its own.
        average: What its official figure is a mean over: ``"questions"``, ``"tasks"``, or
            ``"pairs"`` of questions that must both be right. The layout then names the ``pair``.
    """

    name: str
    layouts: Sequence[Layout] = ()
    prompt: str | None = None
    open_prompt: str | None = None
    tasks: Mapping[str, str] = field(default_factory=dict)
    average: str = "questions"


def check_benchmark(benchmark: Benchmark) -> None:
    """Refuse a definition that would be ignored, or would misread its files."""
    if not (
        isinstance(benchmark, Benchmark) and isinstance(benchmark.name, str) and benchmark.name
    ):
        raise UserError(f"register_benchmark takes a Benchmark with a name, not {benchmark!r}.")
    if problem := _problem(benchmark):
        raise UserError(f"The benchmark {benchmark.name} cannot be registered: {problem}")


def _are_texts(values: object) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)


def _problem(benchmark: Benchmark) -> str | None:
    layouts, tasks = benchmark.layouts, benchmark.tasks
    if not (isinstance(layouts, list | tuple) and {Layout} == set(map(type, layouts))):
        return "layouts must be a list of one Layout or more."
    for prompt in (benchmark.prompt, benchmark.open_prompt):
        if prompt is not None and not (isinstance(prompt, str) and "{question}" in prompt):
            return "a prompt must hold {question}, which stands for the question."
    if not (isinstance(tasks, Mapping) and _are_texts([*tasks, *tasks.values()])):
        return 'tasks must give each task\'s folder of videos, as in {"count": "count", "why": ""}.'
    if benchmark.average not in AVERAGES:
        return f"average must be one of {', '.join(AVERAGES)}, not {benchmark.average!r}."
    problems = (_layout_problem(layout, benchmark.average) for layout in layouts)
    return next(filter(None, problems), None)


def _layout_problem(layout: Layout, average: str) -> str | None:
    if not (layout.marks and all(map(_are_texts, (layout.marks, layout.without, layout.lists)))):
        return "a layout needs marks, a list of the columns that tell its files from others."
    for name, columns in layout.columns.items():
        if name not in USUAL_COLUMNS:
            return f"a field in columns must be one of {', '.join(USUAL_COLUMNS)}, not {name!r}."
        if not _are_texts(columns):
            return f'columns must give a list for each field, as in {{"{name}": ["NAME"]}}.'
    if layout.answer_as not in (None, *ANSWER_FORMS):
        return f"answer_as must be one of {', '.join(ANSWER_FORMS)}, not {layout.answer_as!r}."
    try:
        groups = {name for text in layout.patterns.values() for name in re.compile(text).groupindex}
    except (re.error, TypeError) as error:
        return f"a pattern is no regular expression ({error})."
    if average == "pairs" and "pair" not in {*groups, *layout.columns}:
        return 'an average over pairs needs each row\'s pair, as in columns={"pair": ["NAME"]}.'
    return None
