"""Choosing a question's evidence from how well each clip matches it."""

import numpy as np

STANDS_OUT = 0.02
"""The gain in cosine similarity, over the rest of the video, that makes another scene evidence.

A moment of the same scene needs twice as much.
"""

# Clips that are more alike than this, on average, show one scene.
_SAME_SCENE = 0.67
# How far a clip's neighbours reach, as a share of the clips.
_REACH = 0.06
# What each clip of a run costs, in standard deviations of the video's scores.
_COST = 0.55


def _smoothed(clips: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """Average each match with those of nearby clips, and most with those that look alike."""
    unlike, places = (1 - clips @ clips.T).clip(min=0), np.arange(len(clips)) / len(clips)
    apart = (places[:, None] - places) / _REACH
    weights = np.exp(-unlike / (unlike.mean() + 1e-9) - apart**2 / 2)
    return weights @ matches / weights.sum(1)


def best_run(gains: np.ndarray) -> slice:
    """Return the neighbouring items with the largest sum, and at least one."""
    sums = np.append(0, gains.cumsum())
    end = int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax()) + 1
    return slice(int(sums[:end].argmin()), end)


def _stands_out(clips: np.ndarray, matches: np.ndarray, chosen: np.ndarray) -> bool:
    """Standardising finds a peak in any video, even of one still shot, so look at the raw gain."""
    same_scene = clips[chosen].mean(0) @ clips[~chosen].mean(0) > _SAME_SCENE
    return matches[chosen].mean() - matches[~chosen].mean() >= STANDS_OUT * (1 + same_scene)


def evidence_scores(clips: np.ndarray, question: np.ndarray) -> np.ndarray:
    """Return a score ``[K]`` that is above one half for the one run of clips that is evidence.

    The run needs no length. Where no moment stands out, every clip scores 1.

    Args:
        clips: ``[K, C]``, of unit length.
        question: ``[C]``, likewise, in the same space.
    """
    matches = clips @ question
    smooth = _smoothed(clips, matches)
    gains = (smooth - smooth.mean()) / (smooth.std() + 1e-9) - _COST
    chosen = np.zeros(len(clips), bool)
    chosen[best_run(gains)] = True
    if chosen.all() or not _stands_out(clips, matches, chosen):
        return np.ones(len(clips))
    scores = (1 + np.tanh(gains)) / 2
    return np.where(chosen, scores.clip(0.56, 0.99), scores.clip(max=0.44))
