"""A split on which the answers' prior misleads, as in VQA-CP (Agrawal et al., 2018)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmvqa.datasets.base import VideoQADataset
from mmvqa.errors import UserError
from mmvqa.io.annotations import split_by_video
from mmvqa.io.cache.store import digest
from mmvqa.io.records import Record, normalize_answer, question_group
from mmvqa.registry import DATASETS

_FRACTIONS = {"train": 0.6, "val": 0.1, "test": 0.1, "ood": 0.2}
_SHIFTED = {"ood": "ood", "val-ood": "val"}  # The splits with the other prior, and their videos.
_MIN_QUESTIONS = 10  # A rarer answer is left alone: thinned out, it could not be learnt.

_Key = tuple[str, str]
"""A question's type and its answer."""


def _key(record: Record) -> _Key:
    return question_group(record), normalize_answer(record.answer or "")


def _sides(records: Sequence[Record]) -> dict[_Key, bool]:
    """Deal each type's common answers to two sides of like size. True is the ``ood`` split's."""
    sides, sizes = {}, Counter[tuple[str, bool]]()
    for key, count in sorted(Counter(map(_key, records)).items(), key=lambda row: (-row[1], row)):
        if count >= _MIN_QUESTIONS:
            sides[key] = sizes[key[0], True] < sizes[key[0], False]
            sizes[key[0], sides[key]] += count
    return {key: side for key, side in sides.items() if sizes[key[0], True]}


def _thinned(
    records: Sequence[Record], sides: Mapping[_Key, bool], ood: bool, minority: float, seed: int
) -> list[Record]:
    """Drop questions of the other side, until they are the ``minority`` of each type."""
    majority, others = Counter[str](), defaultdict[str, list[Record]](list)
    for record in records:
        if (side := sides.get(key := _key(record))) == ood:
            majority[key[0]] += 1
        elif side is not None:
            others[key[0]].append(record)
    dropped = set[str]()
    for kind, found in others.items():
        found.sort(key=lambda record: digest([seed, record.video, record.question, record.answer]))
        dropped.update(r.id for r in found[round(majority[kind] * minority / (1 - minority)) :])
    return [record for record in records if record.id not in dropped]


def _prior_accuracy(known: Sequence[Record], asked: Sequence[Record]) -> float:
    """Return how often each type's commonest known answer, or such an option, is right."""
    counts, best = Counter(map(_key, known)), dict[str, str]()
    for kind, answer in sorted(counts, key=lambda key: (-counts[key], key)):
        best.setdefault(kind, answer)
    right = 0
    for record in asked:
        (kind, answer), options = _key(record), map(normalize_answer, record.options or ())
        guess = max(options, key=lambda option: counts[kind, option], default=best.get(kind))
        right += guess == answer
    return 100 * right / max(len(asked), 1)


@DATASETS.register_module()
class ChangingPriorsDataset(VideoQADataset):
    """Another dataset's questions, cut anew by video so that each type's usual answers change.

    ``train``, ``val`` and ``test`` share one prior, and ``ood`` has the opposite one. So has
    ``val-ood``, on the videos of ``val``, for choosing settings. A test reports the accuracy of the
    training prior and of the inverted prior beside the model's.

    Args:
        data_root: The folder.
        source: The config of the dataset to cut, without its folder and split. By default a
            ``CustomDataset``.
        pool: Those of its splits whose questions are used.
        minority: The share that the other prior's answers keep, in each type. Answers with fewer
            than 10 questions are left alone.
        seed: Another seed gives another cut. Give all splits the same.
        **kwargs: The arguments of ``VideoQADataset``. An ``ann_file`` is read as it is.
    """

    def __init__(
        self,
        data_root: str,
        source: Mapping[str, Any] | None = None,
        pool: Sequence[str] = ("train", "val", "test"),
        minority: float = 0.2,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        if not pool or not 0 < minority < 0.5:
            raise UserError(
                f"Changing priors need a pool, and a minority between 0 and 0.5, not {minority}."
            )
        settings = {"type": "mmvqa.CustomDataset", "ann_options": kwargs.get("ann_options")}
        settings |= {**(source or {}), "data_root": data_root, "lazy_init": True}
        names = [pool] if isinstance(pool, str) else pool
        self._sources = [DATASETS.build(settings | {"split": name}) for name in names]
        self.minority, self.seed = minority, seed
        super().__init__(data_root, **kwargs)

    def annotation_path(self) -> Path:
        return super().annotation_path() if self.ann_file else self._sources[0].annotation_path()

    def _pooled(self) -> list[Record]:
        found = {}
        for source in self._sources:
            if not (path := source.annotation_path()).is_file():
                raise UserError(
                    f"The annotations of the {source.split} split, {path}, do not exist. Name the "
                    "splits that do in the dataset's pool."
                )
            found[source.split] = source.read_records(path)
            if any(record.answer is None for record in found[source.split]):
                raise UserError(
                    f"{path} has no answers. Leave its split out of the dataset's pool."
                )
        records = [record for part in found.values() for record in part]
        if len({record.id for record in records}) == len(records):
            return records
        return [replace(r, id=f"{split}/{r.id}") for split, part in found.items() for r in part]

    def read_records(self, path: Path) -> list[Record]:
        if self.ann_file:
            return super().read_records(path)
        if self.split not in (splits := _FRACTIONS | _SHIFTED):
            raise UserError(f"The splits are {', '.join(splits)}, and not {self.split!r}.")
        if not (sides := _sides(records := self._pooled())):
            raise UserError(
                f"The priors of {path} cannot change: no type of question has two answers with "
                f"{_MIN_QUESTIONS} questions each."
            )
        parts = split_by_video(records, _FRACTIONS, self.seed)
        chosen, training = (
            _thinned(
                parts[_SHIFTED.get(name, name)], sides, name in _SHIFTED, self.minority, self.seed
            )
            for name in (self.split, "train")
        )
        if self.video_range is None and self._indices is None and not self.exclude_videos:
            # Whoever knows how the split was made can give the answers that training made rare.
            rare = [record for record in training if sides.get(_key(record))]
            shifted = {kind for kind, _ in sides}
            rare += [record for record in training if question_group(record) not in shifted]
            self._metainfo["baselines"] = {
                "accuracy_prior": _prior_accuracy(training, chosen),
                "accuracy_inverted_prior": _prior_accuracy(rare, chosen),
            }
        return chosen
