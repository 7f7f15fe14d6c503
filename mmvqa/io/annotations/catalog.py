"""The benchmarks that are known: the user's own, and then the published ones."""

from mmvqa.errors import UserError
from mmvqa.io.annotations.benchmark import Benchmark, check_benchmark
from mmvqa.io.annotations.layouts import LAYOUTS, Layout
from mmvqa.io.annotations.published import PUBLISHED
from mmvqa.io.tables.nesting import Nesting
from mmvqa.io.video_finder import add_task_folders

REGISTERED: dict[str, Benchmark] = {}

for _benchmark in PUBLISHED.values():
    add_task_folders(_benchmark.tasks)


def register_benchmark(benchmark: Benchmark) -> Benchmark:
    """Have a benchmark's files recognised, before those of any built-in one, and return it.

    It replaces one that was registered under the same name.

    Raises:
        UserError: If its definition is faulty, or has the name of a built-in benchmark.
    """
    check_benchmark(benchmark)
    for name in (benchmark.name, *(layout.name for layout in benchmark.layouts)):
        if name in PUBLISHED:
            raise UserError(f"{name} is the name of a built-in benchmark. Choose another.")
    REGISTERED[benchmark.name] = benchmark
    add_task_folders(benchmark.tasks)
    return benchmark


def benchmarks() -> list[Benchmark]:
    return [*REGISTERED.values(), *PUBLISHED.values()]


def layouts(name: str | None = None) -> list[Layout]:
    """Return the layouts in the order they are tried: all, or a benchmark's, or those so named."""
    if benchmark := REGISTERED.get(name or "") or PUBLISHED.get(name or ""):
        return list(benchmark.layouts)
    known = [*(layout for added in REGISTERED.values() for layout in added.layouts), *LAYOUTS]
    return [layout for layout in known if name in (None, layout.name)]


def layout_names() -> tuple[str, ...]:
    """Return what ``--layout`` takes."""
    return tuple(dict.fromkeys([*REGISTERED, *PUBLISHED, *(layout.name for layout in layouts())]))


def nestings() -> list[Nesting]:
    return list({tuple(layout.nesting): None for layout in layouts() if layout.nesting})


def owners(layout: Layout, named: str | None) -> list[Benchmark]:
    """Return the benchmarks whose files have this layout, or the one that the user has named."""
    found = [benchmark for benchmark in benchmarks() if layout in benchmark.layouts]
    return [benchmark for benchmark in found if benchmark.name == named] or found
