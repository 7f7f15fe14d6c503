"""A server on a free port of this machine, and a way to keep its model busy."""

import time
from contextlib import contextmanager
from threading import Event

import numpy as np

from mmvqa.app.limits import Limits
from mmvqa.app.server import listen, run_server
from tests.videos import write_video


@contextmanager
def served(ask, token=None, port=0, **limits):
    with (
        listen("127.0.0.1", range(port, port + 1)) as listener,
        run_server(ask, listener, Limits(**limits), token) as address,
    ):
        yield address


@contextmanager
def held(ask):
    """Hold every answer back until the block ends. Yields the questions that reached the model."""
    reached, released, forward = [], Event(), ask.forward

    def wait_first(batch):
        reached.extend(sample.record.question for sample in batch["data_samples"])
        released.wait(60)
        return forward(batch)

    ask.forward = wait_first
    try:
        yield reached
    finally:
        released.set()
        del ask.forward


def eventually(find, expected=True):
    """Wait for what another thread or a browser brings about."""
    deadline = time.monotonic() + 30
    while (found := find()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found == expected, f"{found!r} did not become {expected!r}"


def write_shots(path, **settings):
    """Four shots of a second each, among which tiny pretrained models find evidence."""
    frames = np.random.default_rng(0).integers(256, size=(4, 2, 2, 3), dtype=np.uint8)
    return write_video(path, frames.repeat(25, 0).repeat(16, 1).repeat(24, 2), **settings)


def write_features(folder):
    """Precomputed features that the stored model reads, for the ids "one" and "two"."""
    from mmvqa.checkpoints.loading import load_model
    from tests.stored import MODEL

    (width,) = load_model(MODEL).model.video_channels
    folder.mkdir()
    for seed, name in enumerate(["one", "two"]):
        np.save(folder / name, np.random.default_rng(seed).random((4, width), np.float32))
    return folder
