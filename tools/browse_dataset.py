#!/usr/bin/env python3
"""Draw what a config's pipeline feeds the model."""

from _run import run

if __name__ == "__main__":
    run("mmvqa.cli.tools", "browse_dataset")
