"""The figures in plain words: each finding, and a summary of the worst."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

from mmvqa.audit.measures.examples import Example
from mmvqa.audit.measures.result import Measurements
from mmvqa.audit.report.comparisons import differences, repair
from mmvqa.audit.report.data_verdicts import CUE_NOUNS, judge_data
from mmvqa.audit.report.phrases import (
    FLAGS,
    Level,
    Statement,
    listed,
)
from mmvqa.audit.report.verdicts import judge

_CHECKS = (*CUE_NOUNS, "options")  # What can give answers away.


@dataclass(frozen=True)
class Finding:
    """One statement about the data or, if ``model`` is set, about that model.

    Attributes:
        level: ``"shortcut"`` is a flag. ``"warning"`` is another weakness, ``"ok"`` a check that
            passed, and ``"note"`` neither.
        topic: What was looked at, such as ``"scene"``, ``"wording"`` or ``"video"``.
        next_step: What to do about a flag or a warning, in a sentence.
        command: The shell command that does it or, for a function, the call in Python.
        examples: Questions that show a flag or a warning.
    """

    level: Level
    topic: str
    model: str | None
    headline: str
    detail: str
    next_step: str | None = None
    command: str | None = None
    examples: list[Example] = field(default_factory=list)


def is_weak(finding: Finding) -> bool:
    """Say whether it is that a model does not beat guessing, beside which little else matters."""
    return (finding.level, finding.topic) == ("warning", "accuracy")


def find(figures: Measurements) -> list[Finding]:
    """Return the findings on the data, on each model, and between them: the worst first."""
    data = judge_data(figures)
    judged: dict[str | None, list[Statement]] = {m.name: judge(m, figures) for m in figures.models}
    between = [repair(before, after, figures, judged) for after, before in figures.repairs.items()]
    found = []
    for model, statements in [
        (None, data),
        *judged.items(),
        (None, [*between, *differences(figures)]),
    ]:
        for level, topic, headline, detail in statements:
            shown = figures.examples[model].get(topic, []) if level in FLAGS else []
            found.append(Finding(level, topic, model, headline, detail, examples=shown))
    levels = get_args(Level)
    return sorted(found, key=lambda finding: (not is_weak(finding), levels.index(finding.level)))


def _models(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(f.model for f in findings if f.model is not None))


def _shortcuts(findings: Sequence[Finding]) -> str | None:
    flags = [finding for finding in findings if finding.level == "shortcut"]
    kinds = [f"the {flag.topic}" for flag in flags if not flag.model and flag.topic in _CHECKS]
    if not kinds:
        return None
    one = len(kinds) == 1 and kinds != ["the options"]
    summary = f"{listed(kinds).capitalize()} give{'s' * one} answers away"
    if models := _models([flag for flag in flags if flag.topic in CUE_NOUNS]):
        which = "it" if len(kinds) == 1 else "at least one of them"
        summary += f", and {listed(models)} fall{'s' * (len(models) == 1)} for {which}"
    passed = _models([f for f in findings if f.level == "ok" and f.topic in CUE_NOUNS])
    if one and passed:
        summary += f"; {listed(passed)} resist{'s' * (len(passed) == 1)} it"
    return summary + "."


def _sentences(findings: Sequence[Finding]) -> Iterator[str]:
    if weak := _models(list(filter(is_weak, findings))):
        yield f"{listed(weak)} do{'es' * (len(weak) == 1)} not clearly beat guessing."
    if shortcuts := _shortcuts(findings):
        yield shortcuts
    for finding in findings:
        if finding.level == "shortcut" and finding.topic not in _CHECKS:
            yield finding.headline


def summarize(findings: Sequence[Finding]) -> str:
    leaks = [f.headline for f in findings if (f.level, f.topic) == ("warning", "overlap")]
    if sentences := list(_sentences(findings)):
        return " ".join(sentences + leaks)
    untested = any(f.level == "note" and not f.model and f.topic in _CHECKS for f in findings)
    nothing = f"No shortcut was found{', but not every kind could be ruled out' * untested}."
    return " ".join([nothing, *leaks])
