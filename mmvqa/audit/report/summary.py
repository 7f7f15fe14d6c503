"""The findings in a sentence or two, the worst first."""

from collections.abc import Iterator, Sequence

from mmvqa.audit.report.findings import CUE_NOUNS, Finding, is_weak


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _models(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(f.model for f in findings if f.model is not None))


def _shortcuts(findings: Sequence[Finding]) -> str | None:
    flags = [finding for finding in findings if finding.level == "shortcut"]
    kinds = [f"the {flag.topic}" for flag in flags if flag.model is None]
    if not kinds:
        return None
    one = len(kinds) == 1 and kinds != ["the options"]
    summary = f"{_listed(kinds).capitalize()} give{'s' * one} answers away"
    if models := _models([flag for flag in flags if flag.topic in CUE_NOUNS]):
        which = "it" if len(kinds) == 1 else "at least one of them"
        summary += f", and {_listed(models)} fall{'s' * (len(models) == 1)} for {which}"
    passed = _models([f for f in findings if f.level == "ok" and f.topic in CUE_NOUNS])
    if one and passed:
        summary += f"; {_listed(passed)} resist{'s' * (len(passed) == 1)} it"
    return summary + "."


def _sentences(findings: Sequence[Finding]) -> Iterator[str]:
    if weak := _models(list(filter(is_weak, findings))):
        yield f"{_listed(weak)} do{'es' * (len(weak) == 1)} not clearly beat guessing."
    if shortcuts := _shortcuts(findings):
        yield shortcuts
    for finding in findings:
        if finding.level == "shortcut" and finding.model and finding.topic not in CUE_NOUNS:
            yield finding.headline


def summarize(findings: Sequence[Finding]) -> str:
    if sentences := list(_sentences(findings)):
        return " ".join(sentences)
    checks = (*CUE_NOUNS, "options")
    untested = any(f.level == "note" and not f.model and f.topic in checks for f in findings)
    return "No shortcut was found" + ", but not every kind could be ruled out" * untested + "."
