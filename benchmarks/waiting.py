"""How long a person waits for a command, from its launch."""

import os
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from benchmarks.timing import Figures, empty_cache, now
from mmvqa.config.splits import read_split
from mmvqa.devices import best_dtype, local_device
from mmvqa.errors import UserError
from mmvqa.io.records import record_line
from mmvqa.progress import progress

_CHECKOUT = Path(__file__).parents[1]


def _first_line(*words: object) -> tuple[float, float]:
    """Run a module. Return the seconds to its first line of output, and its peak memory in GB."""
    command, start = [sys.executable, "-u", "-m", *map(str, words)], now()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=_CHECKOUT) as process:
        assert process.stdout is not None
        process.stdout.readline()
        seconds = now() - start
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError(f"{' '.join(command)} failed.")
    return seconds, usage.ru_maxrss * 1024 / 1e9


def launch(name: str, video: Path, questions: list[str], rounds: int) -> Figures:
    """Two launches of `mmvqa ask` with its defaults, in turns with a plain script in floats."""
    found, video = defaultdict(list), video.absolute()
    plain = "benchmarks.plain", name, video, questions[0], best_dtype(local_device())
    _first_line(*plain)  # It brings the weights and the libraries into the system's file cache.
    with progress("Timing", rounds) as show:
        for done in range(1, rounds + 1):
            found["plain script"].append(_first_line(*plain))
            with empty_cache():
                for label, question in zip(("first", "second"), questions, strict=True):
                    found[f"{label} launch"].append(
                        _first_line("mmvqa", "ask", name, video, question)
                    )
            show(done)
    figures = {}
    for label, runs in found.items():
        figures[f"{label}, s"] = seconds = statistics.median(time for time, _ in runs)
        figures[f"{label}, times the script's"] = seconds / figures["plain script, s"]
        figures[f"{label}, peak GB"] = max(memory for _, memory in runs)
    return figures


def audit(name: str, data_root: str, count: int, evidence: bool) -> Figures:
    """An audit of MSVD-QA's questions whose clips are there, against answering them once."""
    records, root = [], Path(data_root).absolute()
    for part in ("train", "val", "test"):
        split = read_split({"type": "mmvqa.MSVDQA", "data_root": str(root), "split": part})
        files = {video: str(path.relative_to(root)) for video, path in split.videos.items() if path}
        present = (record for record in split.records if record.video in files)
        records += [replace(r, id=f"{part}{r.id}", video=files[r.video]) for r in present]
    count = min(count, len(records))
    records = [records[row * len(records) // count] for row in range(count)]
    seconds, flags = {}, [name, *["--no-evidence"] * (not evidence)]
    with empty_cache():  # A warm-up, as for a launch.
        _first_line("mmvqa", "ask", *flags, root / records[0].video, records[0].question)
    for command, flag, out in (("ask", "--table", "out.jsonl"), ("audit", "--ann", "out")):
        with empty_cache() as folder:
            (table := folder / "q.jsonl").write_text("\n".join(map(record_line, records)))
            words = command, *flags, flag, table, "--videos", root, "--out", folder / out
            seconds[command] = _first_line("mmvqa", *words)[0]
    return {
        "questions": len(records),
        "videos": len({record.video for record in records}),
        "answering once, s": seconds["ask"],
        "the audit, s": seconds["audit"],
        "times as long": seconds["audit"] / seconds["ask"],
    }
