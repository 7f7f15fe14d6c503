"""How often the audit flags a planted fault, ticks it, or raises a false alarm."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.simulation import Data, make_answers, make_data, reversed_copies, with_copies_of
from mmvqa.audit.data.copies import find_copies
from mmvqa.audit.data.splits import AuditData
from mmvqa.audit.measures.result import Corpus, measure_all
from mmvqa.audit.report.findings import Finding, find
from mmvqa.config.splits import Split
from mmvqa.progress import progress

# Each fault of the data, the topic that should flag it, and likewise for the models audited on it.
_POSITIONS = dict.fromkeys(("favours", "avoids", "avoiding log"), "position")
_OTHERS = {"blind": "video", "first frame": "frames", "overconfident": "calibration"}
_CASES: dict[str, tuple[str | None, dict[str, str | None]]] = {
    "none": (None, {"none": None} | _POSITIONS | _OTHERS),
    "wording": ("wording", {"none": None, "wording": "wording"}),
    "scene": ("scene", {"none": None, "scene": "scene"}),
    "options": ("options", {}),
    "copies": ("options", {}),
    "overlap": ("overlap", {}),
    "time_words": ("time_words", {}),
}


def _split(data: Data) -> Split:
    return Split("", data.records, dict.fromkeys(record.video for record in data.records))


def _findings(fault: str, videos: int, rng: np.random.Generator) -> list[Finding]:
    training, data = (make_data(rng, name, videos, fault) for name in ("train", "test"))
    if fault == "overlap":
        data = with_copies_of(training, data, max(videos // 50, 1))
    splits = AuditData(_split(data), _split(training), "", True, [])
    if fault == "copies":  # Only folds can split them.
        splits.audited, splits.training = _split(Data(reversed_copies(rng, videos), {}, [])), None
    copies = find_copies(splits, splits.audited.records)
    known = splits.training.records if splits.training else None
    answers = {model: make_answers(rng, data, model) for model in _CASES[fault][1]}
    audited = Corpus(splits.audited.records, data.features if known else {})
    scenes = Corpus(known, training.features) if known else audited
    return find(measure_all(audited, known, scenes, answers, copies))


def outcomes(videos: int, seed: int) -> Iterator[tuple[str, bool]]:
    """Audit each case once. Yield what is counted, and whether it happened."""
    for number, (fault, (topic, models)) in enumerate(_CASES.items()):
        findings = _findings(fault, videos, np.random.default_rng([seed, number]))
        for model, planted in [(None, topic), *models.items()]:
            levels = {(f.topic, f.level) for f in findings if f.model == model}
            subject = f"Data: {fault}" if model is None else f"Model: {model}"
            if planted:
                yield (
                    f"{subject}, flagged",
                    bool(levels & {(planted, "shortcut"), (planted, "warning")}),
                )
                yield "A planted fault is ticked", (planted, "ok") in levels
            else:
                for level in ("shortcut", "warning"):
                    yield f"{subject}, false {level}", any(level in pair for pair in levels)


def measure(videos: int, rounds: int) -> dict[str, float]:
    counts = defaultdict(list)
    with progress("Auditing", rounds) as show:
        for seed in range(rounds):
            for name, happened in outcomes(videos, seed):
                counts[name].append(happened)
            show(seed + 1)
    return {
        f"{name} (% of {len(found)})": 100 * float(np.mean(found)) for name, found in counts.items()
    }
