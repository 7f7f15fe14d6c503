#!/usr/bin/env python3
"""Measure speed and memory; see docs/results/performance.md."""

import os
from pathlib import Path

from _run import run

if __name__ == "__main__":
    paths = Path(__file__).absolute().parents[1], os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
    run("benchmarks")
