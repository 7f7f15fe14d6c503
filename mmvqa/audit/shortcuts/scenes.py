"""Grouping videos by their setting.

A video's scene is what it looks like for most of its length: its most typical clip. An event that
takes a few clips, which is what a question is usually about, has no part in it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

_MAX_SCENES = 40
_VIDEOS_PER_SCENE = 10
_MAX_CLIPS = 256
# Two groups stay apart only if that explains this share of the variance among all videos.
_WORTH_A_SPLIT = 0.004


@dataclass(frozen=True)
class SceneFeatures:
    """A video's most typical clip: its appearance features, and its place from 0 to 1."""

    features: np.ndarray
    place: float


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-12)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = (first**2).sum(1)[:, None] - 2 * first @ second.T + (second**2).sum(1)
    return np.sqrt(squares.clip(min=0))


def scene_features(clips: np.ndarray) -> SceneFeatures:
    """Return the clip, of appearance features ``[K, C]``, that is nearest to all the others."""
    step = -(-len(clips) // _MAX_CLIPS)
    rows = _unit(clips[::step])
    best = int(_distances(rows, rows).sum(1).argmin())
    return SceneFeatures(rows[best].astype(np.float32), (best * step + 0.5) / len(clips))


class Scenes:
    """Ward's clustering of videos. It never sees an answer, so it cannot be fitted to them.

    Args:
        features: The videos to find scenes among, by id.

    Attributes:
        members: The videos of each scene, the most central first. Scenes are named ``"1"``,
            ``"2"``, ..., from the largest down.
    """

    def __init__(self, features: Mapping[str, SceneFeatures]) -> None:
        self.members: dict[str, list[str]] = {}
        if not (videos := list(features)):
            return
        rows = np.array([clip.features for clip in features.values()], np.float64)
        groups = self._cluster(rows)
        ranked = np.argsort(-np.bincount(groups), kind="stable")
        self._centres = np.array([rows[groups == group].mean(0) for group in ranked])
        distances = _distances(rows, self._centres)
        for row in np.argsort(distances.min(1), kind="stable"):
            self.members.setdefault(str(distances[row].argmin() + 1), []).append(videos[row])

    @staticmethod
    def _cluster(rows: np.ndarray) -> np.ndarray:
        most = min(len(rows) // _VIDEOS_PER_SCENE, _MAX_SCENES)
        if most < 2:
            return np.zeros(len(rows), int)
        tree = hierarchy.ward(squareform(_distances(rows, rows), checks=False))
        gains = tree[:, 2] ** 2 / 2  # What each merge adds to the sum of squares.
        count = 1 + np.count_nonzero(gains > max(_WORTH_A_SPLIT * gains.sum(), 1e-6))
        return hierarchy.fcluster(tree, min(count, most), "maxclust") - 1

    def name(self, clip: SceneFeatures) -> str:
        """Return the scene that a video is nearest to."""
        return str(((self._centres - clip.features) ** 2).sum(1).argmin() + 1)
