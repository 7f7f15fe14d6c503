#!/usr/bin/env python3
"""The same as `mmvqa test`."""

from _run import run

if __name__ == "__main__":
    run("mmvqa", "test")
