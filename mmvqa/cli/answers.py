"""An answer and its evidence, as a terminal shows them."""

from collections.abc import Sequence
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from mmvqa.io.predictions import (
    Prediction,
    chosen_clips,
    chosen_runs,
    evidence_spans,
    is_undecided,
    quoted_lines,
    reads_whole_video,
)
from mmvqa.io.records import Span
from mmvqa.io.replies.parser import shown_answer
from mmvqa.messages import clock, clock_span, printable

_CELLS = 40


def timeline(spans: Sequence[Span], whole: Span) -> str:
    """Draw some spans within a video. Even the briefest takes a cell."""
    cells, length = ["-"] * _CELLS, (whole[1] - whole[0]) or 1
    for span in spans:
        start, end = ((time - whole[0]) / length * _CELLS for time in span)
        first = min(round(start) if end - start >= 1 else int((start + end) / 2), _CELLS - 1)
        for cell in range(max(first, 0), min(max(round(end), first + 1), _CELLS)):
            cells[cell] = "#"
    return f"{clock(whole[0])} |{''.join(cells)}| {clock(whole[1])}"


def _evidence(prediction: Prediction) -> dict[str, str]:
    if not (chosen := chosen_clips(prediction)):
        return {}
    times, note = prediction.clip_times, prediction.note or ""
    if reads_whole_video(prediction):
        whole = f", {clock_span(*prediction.span)}" if prediction.span else ""
        reason = note or "No moment stands out."
        return {"Evidence": f"{reason} The answer comes from the whole video{whole}."}
    if is_undecided(prediction):
        note += "All scores are near 0.5, so the choice tells little."
    if not times:
        runs = chosen_runs(prediction)
        clips = ", ".join(
            f"{run[0] + 1} to {run[-1] + 1}" if run[1:] else str(run[0] + 1) for run in runs
        )
        return {"Evidence": f"Of {len(chosen)} clips: {clips}", "Note": note}
    spans = evidence_spans(prediction)
    scores = [f" (score {moment[2]:.2f})" for moment in prediction.moments or ()] + [""] * len(
        spans
    )
    listed = ", ".join(
        clock_span(*span) + score for span, score in zip(spans, scores, strict=False)
    )
    return {
        "Evidence": listed,
        "Timeline": timeline(spans, (times[0][0], times[-1][1])),
        "Note": note,
    }


def summary(
    prediction: Prediction, question: str, picture: Path | None, clips: Sequence[Path]
) -> Table:
    others = [
        f"{printable(entry['answer'])} ({entry['confidence']:.1%})"
        for entry in (prediction.top or ())[1:10]
    ]
    best = "\n".join(printable(line, 10_000) for line in shown_answer(prediction).splitlines())
    if prediction.confidence is not None:
        best += f" ({prediction.confidence:.1%})"
    rows = {"Question": printable(question, 1000), "Answer": best, "Others": ", ".join(others)}
    if prediction.declined:
        rows = {"Question": rows["Question"], "Declined": printable(prediction.declined, 1000)}
        rows["Its guess"] = best
    rows["Failed"] = printable(prediction.error or "", 1000)
    rows |= {name: printable(text, 1000) for name, text in _evidence(prediction).items()}
    said = quoted_lines(prediction.quotes)
    listed: dict[str, Sequence[object]] = {"Quoted": said, "Picture": [picture], "Clip": clips}
    for name, lines in listed.items():
        rows[name] = "\n".join(printable(line, 1000) for line in lines if line)
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, text in rows.items():
        if text:  # As Text, in which rich looks for no markup.
            table.add_row(name, Text(text, "bold" if name in ("Answer", "Declined") else ""))
    return table
