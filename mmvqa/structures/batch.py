"""Padded tensors, always with their masks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

NO_LABEL = -100


@dataclass(frozen=True, slots=True)
class Masked:
    """Sequences padded to one length.

    Attributes:
        values: ``[N, T, ...]``. What stands at a padded place is arbitrary.
        mask: ``[N, T]``, true where the item is real.
    """

    values: Tensor
    mask: Tensor

    @classmethod
    def pad(cls, sequences: Sequence[Tensor]) -> "Masked":
        """Stack ``[T_i, ...]`` tensors, padding them at the end."""
        values = pad_sequence(list(sequences), batch_first=True)
        lengths = torch.tensor([sequence.shape[0] for sequence in sequences], device=values.device)
        return cls(values, torch.arange(values.shape[1], device=values.device) < lengths[:, None])

    @classmethod
    def pad_arrays(cls, sequences: Sequence[np.ndarray]) -> "Masked":
        """Do the same as ``pad`` to NumPy arrays, without making a tensor of each."""
        lengths = np.array([len(sequence) for sequence in sequences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        values = np.zeros(mask.shape + sequences[0].shape[1:], sequences[0].dtype)
        values[mask] = np.concatenate(sequences)
        return cls(torch.from_numpy(values), torch.from_numpy(mask))

    @classmethod
    def cat(cls, parts: Sequence["Masked"], dim: int = 0) -> "Masked":
        """Join batches (``dim=0``) or sequences (``dim=1``)."""
        if len(parts) == 1:
            return parts[0]
        values = torch.cat([part.values for part in parts], dim)
        return cls(values, torch.cat([part.mask for part in parts], dim))

    def zeroed(self) -> Tensor:
        """Return the values, with zeros at the padded places."""
        mask = self.mask.reshape(self.mask.shape + (1,) * (self.values.ndim - 2))
        return self.values.masked_fill(~mask, 0)

    def mean(self) -> Tensor:
        """Return the mean ``[N, C]`` of each sequence's real items ``[N, T, C]``."""
        return self.zeroed().sum(1) / self.mask.sum(1, keepdim=True)

    def holding(self, values: Tensor) -> "Masked":
        """Return the same sequences with other values ``[N, T, ...]``."""
        return replace(self, values=values)

    def repeat_each(self, times: int) -> "Masked":
        """Repeat each sequence in place: a, a, b, b."""
        if times == 1:
            return self
        return Masked(
            self.values.repeat_interleave(times, 0), self.mask.repeat_interleave(times, 0)
        )

    def to(self, device: torch.device) -> "Masked":
        return Masked(
            self.values.to(device, non_blocking=True), self.mask.to(device, non_blocking=True)
        )


@dataclass(frozen=True, slots=True)
class VQABatch:
    """A model's input: B questions, with K clips and O options at most.

    Attributes:
        video: Features ``[B, K, C]``, or frames.
        video_keys: ``[B]``, equal for questions about the same video.
        question: The bare questions, as the text encoder's input ``[B, L, ...]``.
        options: One ``question [SEP] option`` text per option, ``[B * O, L, ...]``. None unless
            the task is multiple choice.
        answer_mask: ``[B, O]``, true where the option is real. None likewise.
        labels: ``[B]`` class indices; -100 where the answer is unknown to the model.
        answer_keys: ``[B]``, equal for questions whose answers have the same text. None outside
            training.
        matched: A pretrained matcher's vectors of the clips ``[B, K, D]`` and of the questions
            ``[B, D]``, if the model has one.
    """

    video: Masked
    video_keys: Tensor
    question: Masked
    options: Masked | None
    answer_mask: Tensor | None
    labels: Tensor
    answer_keys: Tensor | None = None
    matched: tuple[Masked, Tensor] | None = None
