"""What is known of a benchmark: its files, its prompts, its tasks and its average."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mmvqa.io.annotations.layouts import Layout


@dataclass(frozen=True)
class Benchmark:
    """A benchmark, as data."""

    name: str
    layouts: Sequence[Layout] = ()
    prompt: str | None = None
    open_prompt: str | None = None
    tasks: Mapping[str, str] = field(default_factory=dict)
    average: str = "questions"
