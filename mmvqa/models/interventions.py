"""Changes to a question that must not change its answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from mmvqa.io.records import Record
from mmvqa.registry import MODELS
from mmvqa.structures.rotations import movable, order, rotations

__all__ = ["Intervention", "RotateOptions", "ShuffleOptions", "Version"]


class Version(NamedTuple):
    """One way to put a question.

    Attributes:
        record: What the model is shown. Its ``question`` and ``options`` are read.
        order: For each of its options, that option's place in the original. By default the same.
    """

    record: Record
    order: Sequence[int] | None = None


class Intervention(ABC):
    """A part of ``Consistency``. Draw from torch's generator, so that a run resumes exactly."""

    @abstractmethod
    def __call__(self, record: Record) -> Sequence[Version]:
        """Return all the versions of a training question, with the original if it is to be one."""


def _reordered(record: Record, places: Sequence[int]) -> Version:
    if not record.options:
        return Version(record)
    options = tuple(record.options[place] for place in places)
    return Version(replace(record, options=options, answer_index=None, right_indices=None), places)


@MODELS.register_module()
class RotateOptions(Intervention):
    """Each option in each place. One that refers to others, such as "all of the above", stays."""

    def __call__(self, record: Record) -> list[Version]:
        return [_reordered(record, order(record, steps)) for steps in (0, *rotations(record))]


@MODELS.register_module()
class ShuffleOptions(Intervention):
    """One random order of the options that may move. Alone, that is plain augmentation."""

    def __call__(self, record: Record) -> list[Version]:
        free = movable(record)
        moved = dict(zip(free, (free[n] for n in torch.randperm(len(free))), strict=True))
        return [_reordered(record, [moved.get(n, n) for n in range(len(record.options or ()))])]
