#!/usr/bin/env python3
"""Count a config's parameters and FLOPs."""

from _run import run

if __name__ == "__main__":
    run("mmvqa.cli.tools", "get_flops")
