"""What the findings' sentences are made of."""

from collections.abc import Sequence
from typing import Literal

from mmvqa.evaluation.intervals import Estimate
from mmvqa.messages import printable

Level = Literal["shortcut", "warning", "ok", "note"]
FLAGS = ("shortcut", "warning")

Statement = tuple[Level, str, str, str]
"""A finding's level, topic, headline and detail."""


def quote(text: str) -> str:
    return f"“{printable(text, 60)}”"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def interval(estimate: Estimate) -> str:
    return f"95% interval {estimate.low:.1f} to {estimate.high:.1f}"


def cue_label(kind: str, names: Sequence[str]) -> str:
    return f"scene {names[0]}" if kind == "scene" else quote(" + ".join(names))
