"""An audit as one HTML file, which has no script and loads nothing."""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import cycle
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mmvqa.audit.measures import statistics
from mmvqa.audit.measures.examples import with_letter
from mmvqa.audit.probing.changes import OF_THE_VIDEO
from mmvqa.audit.report.frames import CUES_SHOWN, Frames, shown_clips
from mmvqa.audit.report.phrases import cue_label
from mmvqa.evaluation.intervals import RESAMPLES, Estimate
from mmvqa.io.files import atomic_write
from mmvqa.io.predictions import Prediction, chosen_clips
from mmvqa.io.records import Record, Span
from mmvqa.messages import printable

# Where each topic's figures are, if not in a section of its own name.
_FIGURES = {
    "kinds": "wording",
    "skew": "wording",
    "copies": "sources",
    "overlap": "sources",
    "spelling": "accuracy",
    "frequency": "accuracy",
    "tail": "robustness",
    "hard": "robustness",
    "frames": "video",
    "order": "video",
    "position": "options",
    "rotation": "options",
    "calibration": "confidence",
    "declining": "confidence",
    "complement": "evidence",
    "grounding": "evidence",
    "comparison": "differences",
    "repair": "repairs",
}
_LINK = re.compile(r'<a class="proof" href="#([\w-]+)">\w+</a>')


def _figure(finding: Mapping[str, Any]) -> str:
    topic = finding["topic"]
    if finding["model"] is None and topic == "options":
        return "baselines"
    if finding["model"] is not None and topic in ("scene", "wording"):
        return "reliance"
    return _FIGURES.get(topic, topic)


def _without_dead_links(page: str) -> str:
    """A check that could not be made has no figures, and not every finding has examples."""
    places = set(re.findall(r' id="([\w-]+)"', page))
    return _LINK.sub(lambda link: link[0] * (link[1] in places), page)


def _labelled(rows: str, headings: Sequence[str]) -> str:
    """Put its column's heading into each cell, for pages too narrow to hold a row on one line."""
    labels = cycle(f'<td><small class="who">{html.escape(_as_line(h))}</small>' for h in headings)
    return re.sub("<td>", lambda cell: next(labels), str(rows))


def _lettered(record: Mapping[str, Any], place: int | None, text: str | None) -> str | None:
    return with_letter(Record(**record), place, text)


def _clips(
    answer: Mapping[str, Any], pictures: Sequence[str], spans: Sequence[Span] | None
) -> list[dict[str, Any]]:
    """Return what a strip shows of each clip."""
    prediction = Prediction(**answer)
    scores, times, chosen = prediction.clip_scores, prediction.clip_times, chosen_clips(prediction)
    clips = []
    for place, clip in enumerate(shown_clips(prediction) if pictures or scores else ()):
        begins, ends = times[clip] if times else (0, 0)
        clips.append(
            {
                "picture": pictures[place] if pictures else None,
                "state": "plain" if chosen is None else "chosen" if chosen[clip] else "dropped",
                "score": scores[clip] if scores else None,
                "place": f"{begins:.1f} s" if times else f"clip {clip + 1}",
                "evidence": any(min(end, ends) - max(at, begins) > 1e-3 for at, end in spans or ()),
            }
        )
    return clips


def _by_reason(skipped: Mapping[str, str]) -> dict[str, list[str]]:
    return {why: [name for name in skipped if skipped[name] == why] for why in skipped.values()}


def _as_line(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text), 1000)


def _signed(number: float) -> str:
    return f"{number:+.1f}".replace("-", "\N{MINUS SIGN}") if round(number, 1) else "0.0"


def _reach(figures: Any) -> float:
    """Return how far from 0 any interval goes, among nested figures, and at least 1."""
    if isinstance(figures, Mapping):
        if isinstance(figures.get("low"), float):
            return max(-figures["low"], figures["high"], 1)
        figures = list(figures.values())
    return max(map(_reach, figures), default=1) if isinstance(figures, list) else 1


def _negated(figures: Any) -> Any:
    if not isinstance(figures, Mapping):
        return figures
    if isinstance(figures.get("low"), float):
        return asdict(statistics.negated(Estimate(**figures)))
    return {name: _negated(figure) for name, figure in figures.items()}


def _better_second(pair: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a comparison as the findings state it: the more accurate model less the other."""
    if pair["jointly"]["value"] >= 0:
        return pair
    return _negated(pair) | {"first": pair["second"], "second": pair["first"]}


def write_report(path: Path, audit: Mapping[str, Any], frames: Frames) -> None:
    """Write the page for the content of ``audit.json``. Every text in it is escaped."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Users' text is cut to a line. Markup, from a macro or the `e` filter, is left alone.
        finalize=lambda value: _as_line(value) if type(value) is str else value,
    )
    environment.filters["signed"] = _signed
    environment.filters["labelled"] = _labelled
    names = [None, *(model["name"] for model in audit["models"])]
    environment.globals.update(
        anchor=lambda finding: f"finding-{names.index(finding['model'])}-{finding['topic']}",
        better_second=_better_second,
        figure_of=_figure,
        lettered=_lettered,
        split=Path(audit["split"]).name or audit["split"],
        audit=audit,
        frames=frames,
        clips_of=_clips,
        cue_label=cue_label,
        cues_shown=CUES_SHOWN,
        reach_of=_reach,
        statistics=statistics,
        resamples=RESAMPLES,
        skipped_by_reason=_by_reason,
        video_probes=OF_THE_VIDEO,
    )
    page = _without_dead_links(environment.get_template("report.html").render())
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))
