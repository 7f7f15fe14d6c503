"""A scene shortcut made of real footage, from any dataset of clip features."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist

from mmvqa.datasets.base import records_of
from mmvqa.datasets.spliced import Item, Splicer, splice
from mmvqa.errors import UserError
from mmvqa.io.records import Record, bare_words, rows_by_video
from mmvqa.registry import DATASETS
from mmvqa.structures import AnswerVocabulary

_WHOLE_TRAINING_SPLIT = {"split": "train", "ann_file": None, "indices": None, "video_range": None}
_TYPE_WORDS = 4  # With fewer, the rest of a question of MSRVTT-QA still gives its answer away.

_Rows = dict[tuple[str, int], list[int]]
"""The questions of each type and answer."""


def _mean_clips(videos: Iterable[Item]) -> np.ndarray:
    return np.stack([video["inputs"].float().mean(0).flatten().numpy() for video in videos])


def _balanced(rows: _Rows, rng: np.random.Generator) -> _Rows:
    """Give each type's commonest answers equal shares. Take as many as keeps most questions."""
    kept: _Rows = {}
    for kind in sorted({kind for kind, _ in rows}):
        keys = sorted((key for key in rows if key[0] == kind), key=lambda k: (-len(rows[k]), k))
        if sizes := [(len(rows[key]) * count, count) for count, key in enumerate(keys, 1)][1:]:
            total, count = max(sizes)
            kept |= {k: rng.permutation(rows[k])[: total // count].tolist() for k in keys[:count]}
    return kept


@DATASETS.register_module()
class SceneShortcutDataset(Splicer):
    """Hides each video among others whose scene gives the answer away.

    The scenes are k-means clusters of the training videos' mean features, and each gets an equal
    share of the commonest training answers. Only questions with those answers are kept. The other
    videos come from the same split, and the question's span becomes its own video's run. A scene
    with too few videos in a split borrows the nearest others.

    Args:
        dataset: The config of the dataset to wrap.
        num_answers: How many answers to keep.
        num_scenes: How many scenes to make.
        num_others: How many other videos to add, all of one scene. 0 leaves the true clips alone.
        agreement: How often that is the answer's scene. Otherwise it is one of the rest.
        ood: Draw any scene, whatever the answer. ``--split ood`` sets it.
        max_questions: Keep a random sample of this many questions.
        seed: Another seed gives other scenes, questions and companions. Give all splits the same.
        training: The arguments that turn ``dataset`` into the training split, if ``split="train"``
            does not, such as its ``ann_file``.
        balanced: Drop questions until each type's answers are equally common, so that the type
            says nothing about which of them is right. A type is a question's first four words.
    """

    def __init__(
        self,
        dataset: dict[str, Any],
        num_answers: int = 32,
        num_scenes: int = 8,
        num_others: int = 2,
        agreement: float = 0.9,
        ood: bool = False,
        max_questions: int | None = None,
        seed: int = 0,
        training: Mapping[str, Any] | None = None,
        balanced: bool = False,
    ) -> None:
        if not (2 <= num_scenes <= num_answers and 0 <= agreement <= 1):
            raise UserError(
                "A scene shortcut needs 2 <= num_scenes <= num_answers, and an agreement from 0 "
                f"to 1, not {num_scenes}, {num_answers} and {agreement}."
            )
        if max_questions is not None and max_questions < 1:
            raise UserError(f"max_questions must be at least 1, not {max_questions}.")
        super().__init__(dataset, num_others, seed)
        self.agreement, self.ood = agreement, ood
        train = DATASETS.build({**dataset, **_WHOLE_TRAINING_SPLIT, **(training or {})})
        known, rng = records_of(train), np.random.default_rng(seed)
        self.answers = AnswerVocabulary.from_answers(
            (record.answer for record in known if record.answer), max_size=num_answers
        )
        self.scene_of_answer = (rng.permutation(len(self.answers)) % num_scenes).tolist()
        features = _mean_clips(train[rows[0]] for rows in rows_by_video(known).values())
        self._scenes = self._sort_videos(_centres(features, num_scenes, rng))

        if not (asked := self._by_answer(records_of(self.dataset))):
            raise UserError(f"No question has one of the {num_answers} commonest training answers.")
        if balanced:
            shared = _balanced(self._by_answer(known), rng).keys() & asked.keys()
            if not (asked := _balanced({key: asked[key] for key in sorted(shared)}, rng)):
                raise UserError(
                    f"No questions that share their first {_TYPE_WORDS} words have two of those "
                    "answers, so there is nothing to balance."
                )
        kept = sorted(row for rows in asked.values() for row in rows)
        self._rows = sorted(rng.permutation(kept)[:max_questions].tolist())

    def _by_answer(self, records: Iterable[Record]) -> _Rows:
        found: _Rows = {}
        for row, record in enumerate(records):
            if (answer := self.answers.index(record.answer or "")) is not None:
                kind = " ".join(bare_words(record.question.casefold())[:_TYPE_WORDS])
                found.setdefault((kind, answer), []).append(row)
        return found

    def _sort_videos(self, centres: np.ndarray) -> list[np.ndarray]:
        """Return each scene's videos. One with too few also takes the nearest of the rest."""
        distances = cdist(centres, _mean_clips(map(self._video, range(len(self._videos)))))
        scenes = []
        for scene, to_centre in enumerate(distances):
            outside = distances.argmin(0) != scene
            count = max((~outside).sum(), self.num_others + 1)
            scenes.append(np.sort(np.lexsort((to_centre, outside))[:count]))
        return scenes

    def __getitem__(self, index: int) -> Item:
        item = self.dataset[self._rows[index]]
        record = item["data_samples"].record
        rng, count = self._draws(record), len(self._scenes)
        place = int(rng.integers(self.num_others + 1))
        scene = self.scene_of_answer[self.answers.index(record.answer)]
        if self.ood:
            scene = rng.integers(count)
        elif rng.random() >= self.agreement:
            scene = (scene + rng.integers(1, count)) % count
        members = self._scenes[scene]
        others = rng.choice(members[members != self._videos[record.video]], self.num_others, False)
        return splice(item, [self._video(number) for number in others], place)


def _centres(features: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    if len(features) >= count:
        centres, _ = kmeans(features, count, iter=4, seed=rng)
        if len(centres) == count:  # It leaves out the clusters that end up empty.
            return centres
    raise UserError(
        f"The {len(features)} training videos do not make {count} scenes. Lower num_scenes."
    )
