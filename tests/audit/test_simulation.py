"""One round of the benchmark that gives the audit's error rates."""

from benchmarks.audit import outcomes


def test_every_planted_fault_is_flagged_and_nothing_else_is():
    found = list(outcomes(videos=300, seed=0))
    flagged = [happened for name, happened in found if name.endswith("flagged")]
    assert flagged == [True] * 14
    assert [name for name, happened in found if happened and not name.endswith("flagged")] == []
