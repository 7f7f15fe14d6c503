#!/usr/bin/env python3
"""Print a config with its bases and options resolved."""

from _run import run

if __name__ == "__main__":
    run("mmvqa.cli.tools", "print_config")
