"""Runs a module of mmvqa: from the active environment, or else from the checkout's .venv."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path


def run(module: str, *arguments: str) -> None:
    python = Path(sys.executable)
    if find_spec("mmvqa") is None:
        python = Path(__file__).absolute().parents[1] / ".venv" / "bin" / "python"
        if not python.exists():
            sys.exit("mmvqa is not installed. Run `make install` first.")
    os.execv(python, [str(python), "-m", module, *arguments, *sys.argv[1:]])


if __name__ == "__main__":
    run(sys.argv.pop(1))
