"""Leaving out the sound that cannot be speech, since nothing in it changes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mmvqa.io.video.audio import SPEECH_RATE
from mmvqa.models.pretrained.whisper import STEPS_A_SECOND

_STEP = SPEECH_RATE // STEPS_A_SECOND
# In steps: what is judged at once, and what is looked at on either side of it.
_BLOCK, _CONTEXT = 1000, 150
# In steps: a syllable, a sound that is too long to be one, and what is kept around a voice.
_SYLLABLE, _STEADY, _MARGIN = 5, 101, 15
# 15 bands of 250 Hz, from 150 Hz up. A step's spectrum has a bin for every 50 Hz.
_BINS, _BANDS = slice(3, 78), 15
# In steady noise, no two bands rise this many decibels above their lowest level nearby.
_RISE = 7.0
# As powers: the rounding of 16-bit samples, and what a loud band spills into the others.
_QUIETEST, _SPILL = 1e-7, 1e-5


class Sound(NamedTuple):
    """Steps of 20 ms of sound, in order, which need not be adjacent.

    Attributes:
        steps: ``[N]``, each one's place in the video.
        samples: ``[N, 320]``.
    """

    steps: np.ndarray
    samples: np.ndarray

    @classmethod
    def empty(cls) -> "Sound":
        return cls(np.zeros(0, int), np.zeros((0, _STEP), np.float32))

    def part(self, which: slice | np.ndarray) -> "Sound":
        return Sound(self.steps[which], self.samples[which])

    def then(self, later: "Sound") -> "Sound":
        return Sound(*map(np.concatenate, zip(self, later, strict=True)))


def _may_be_speech(samples: np.ndarray) -> np.ndarray:
    """Say of each step ``[N, 320]`` whether it is near a sound that soon comes and goes."""
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(_STEP))[:, _BINS]) ** 2
    power = spectrum.reshape(len(samples), _BANDS, -1).mean(2)
    power = ndimage.convolve1d(power, np.full(_SYLLABLE, 1 / _SYLLABLE), axis=0)
    level = 10 * np.log10(power + _SPILL * power.max(1, keepdims=True) + _QUIETEST)
    # An opening follows a noise that starts or stops, where a running minimum would lag.
    rises = (level - ndimage.grey_opening(level, (_STEADY, 1)) > _RISE).sum(1) >= 2
    return ndimage.maximum_filter1d(rises, 2 * _MARGIN + 1)


def _in_steps(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Regroup samples as ``[_BLOCK, 320]``. The last group is shorter, and may be empty."""
    held, count, size = [np.zeros(0, np.float32)], 0, _BLOCK * _STEP
    for block in blocks:
        held.append(block.ravel())
        count += block.size
        while count >= size:
            joined = np.concatenate(held)
            yield joined[:size].reshape(-1, _STEP)
            held, count = [joined[size:]], count - size
    yield np.pad(np.concatenate(held), (0, -count % _STEP)).reshape(-1, _STEP)


def possible_speech(blocks: Iterable[np.ndarray]) -> Iterator[tuple[int, Sound]]:
    """Yield how many steps of 16 kHz mono have been judged, and those of them that are kept.

    Silence, hiss, hum and steady noise are left out, however loud. Music and clatter are not.
    """
    groups, done = _in_steps(blocks), 0
    before = nothing = Sound.empty().samples
    group = next(groups)
    while len(group):
        after = next(groups, nothing)
        kept = _may_be_speech(np.concatenate([before, group, after[:_CONTEXT]]))
        sound = Sound(done + np.arange(len(group)), group).part(kept[len(before) :][: len(group)])
        yield (done := done + len(group)), sound
        before, group = group[-_CONTEXT:], after
