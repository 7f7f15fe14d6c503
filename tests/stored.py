"""The stored checkpoint and its video, and copies of it with another config."""

import json
from pathlib import Path

import torch

STORED = Path(__file__).parent / "fixtures" / "format1"
MODEL, CLIP = STORED / "model.pth", STORED / "clip.mp4"
# Each would be markup, a formula, a template or a path to something that shows it.
MARKUP = "<script>alert(1)</script> [red] $x^$ ${1+1} {{value}} ../.."


def edited(path, changes, source=MODEL):
    """Write a copy of a checkpoint, in whose config these dotted keys have new values."""
    checkpoint = torch.load(source, weights_only=True)
    config = json.loads(checkpoint["meta"]["mmvqa"]["config"])
    for key, value in changes.items():
        *parents, last = (int(part) if part.isdecimal() else part for part in key.split("."))
        target = config
        for parent in parents:
            target = target[parent]
        target[last] = value(target[last]) if callable(value) else value
    checkpoint["meta"]["mmvqa"]["config"] = json.dumps(config)
    torch.save(checkpoint, path)
    return path


def with_markup_answer(path):
    """The stored model answers "nobody" to "who is there?". This copy answers ``MARKUP``."""
    return edited(path, {"model.head.answers.0": MARKUP})
