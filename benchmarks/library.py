"""The time of a search over a simulated index, and over one ten times as large."""

import statistics
import time
from fractions import Fraction
from pathlib import Path

import numpy as np

from benchmarks.timing import Figures, empty_cache
from mmvqa.apis import find
from mmvqa.apis.finding import finder_for
from mmvqa.features.index import STEP, FrameIndex
from mmvqa.io.cache.store import write_entry
from mmvqa.io.cache.videos import fingerprint
from mmvqa.io.video.encoding import H264, FrameEncoder, writing_mp4
from mmvqa.progress import progress

_TEXTS = "a dog runs, a red car, someone cooks rice, a man plays a guitar, a boat, a child waves"
_A_PART, _A_SCENE = 150, 5


def _simulate(index: FrameIndex, path: Path, minutes: float, width: int, seed: int) -> None:
    """Write a tiny video with a long one's index of random scenes, which match by chance."""
    rng, count = np.random.default_rng(seed), round(minutes * 60 / STEP)
    with writing_mp4(path) as out:
        encoder = FrameEncoder(out, "libx264", H264, Fraction(1))
        encoder.add(rng.integers(256, size=(16, 16, 3), dtype=np.uint8), 0, 1)
        encoder.finish()
    scenes = rng.normal(size=(-(-count // _A_SCENE), width))
    vectors = np.repeat(scenes, _A_SCENE, 0)[:count] + 0.3 * rng.normal(size=(count, width))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    times = np.arange(count + 1) * STEP
    spans, edges = np.stack([times[:-1], times[1:]], 1), np.append(times[:-1:_A_PART], times[-1])
    for number, start in enumerate(range(0, count, _A_PART)):
        part = slice(start, start + _A_PART)
        entry = {"spans": spans[part], "vectors": vectors[part].astype(np.float16), "edges": edges}
        write_entry(index._path(fingerprint(path), number), entry)


def measure(hours: float, minutes: float) -> Figures:
    """Time each query after the first, which loads the model. Every vector is read each time."""
    first, *texts = _TEXTS.split(", ")
    count, seconds = round(hours * 60 / minutes), {}
    with empty_cache() as cache:
        index, folder = finder_for().search.frames, cache / "videos"
        width = index.matcher.embed_texts([first]).shape[1]
        with progress("Simulating", count) as show:
            for number in range(count):
                part = "tenth" if number < count // 10 else "rest"
                _simulate(index, folder / part / f"{number}.mp4", minutes, width, number)
                show(number + 1)
        time.sleep(3)  # A file's hash is remembered only once it has settled.
        for share, path in (0.1, folder / "tenth"), (1, folder):
            find(first, path)
            index.matcher.forget()
            times = []
            for text in texts:
                start = time.perf_counter()
                assert find(text, path)
                times.append(time.perf_counter() - start)
            seconds[f"seconds for {share * hours:g} hours"] = statistics.median(times)
    return {"videos": count, **seconds}
