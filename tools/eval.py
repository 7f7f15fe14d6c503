#!/usr/bin/env python3
"""The same as `mmvqa eval`."""

from _run import run

if __name__ == "__main__":
    run("mmvqa", "eval")
