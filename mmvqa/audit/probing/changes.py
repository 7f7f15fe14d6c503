"""The probes: each changes what a model is shown."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mmvqa.io.video.sampling import sample_clips

OF_TIME = ("one_frame", "first_frame", "shuffled_clips", "reversed_time")
OF_THE_VIDEO = ("swapped_video", "no_video", *OF_TIME)
OF_THE_EVIDENCE = (
    *("evidence_only", "random_clips", "evidence_removed"),
    *("complement_replaced", "picked_again"),
)
NEED_A_DONOR = ("swapped_video", "complement_replaced", "picked_again")


@dataclass(frozen=True, eq=False)
class Footage:
    """A question's video, and all else that decides its changes.

    Attributes:
        donor: Another video's clips.
        chosen: The clips that the model answered from.
        order: A shuffled order of the clips.
        draws: A random number for each clip.
        vectors: The index's vectors of the clips and of the donor's, if there are any.
    """

    clips: Tensor
    donor: Tensor | None
    chosen: list[bool] | None
    order: np.ndarray
    draws: np.ndarray
    vectors: tuple[np.ndarray, np.ndarray] | None = None

    def changed_vectors(self, probe: str) -> np.ndarray:
        """Return the vectors of the clips that a probe shows."""
        assert self.vectors is not None
        own, donor = map(torch.from_numpy, self.vectors)
        return replace(self, clips=own, donor=donor).changed(probe)[0].numpy()

    def _mixed(self) -> Tensor:
        """Return the chosen clips among the donor's, which is stretched to the same length."""
        assert self.donor is not None
        clips, count = self.clips, len(self.clips)
        mixed = self.donor[np.arange(count) * len(self.donor) // count]
        if mixed.shape != clips.shape:  # Frames, which need not have one size.
            planes = mixed.flatten(0, 1).permute(0, 3, 1, 2)
            planes = interpolate(planes, clips.shape[2:4], mode="bilinear", antialias=True)
            mixed = planes.permute(0, 2, 3, 1).reshape(clips.shape).contiguous()
        mixed[self.chosen] = clips[self.chosen]
        return mixed

    def changed(self, probe: str) -> tuple[Tensor, list[bool] | None]:
        """Return the clips that a probe shows, and which of them to read."""
        clips, places, chosen = self.clips, np.arange(len(self.clips)), np.array(self.chosen)
        match probe:
            case "swapped_video":
                assert self.donor is not None
                return self.donor, None
            case "shuffled_clips":
                return clips[self.order], None
            case "reversed_time":  # Within each clip of frames too.
                return clips.flip((0, 1) if clips.ndim == 5 else (0,)), None
            case "picked_again":
                return self._mixed(), None
            case "complement_replaced":
                return self._mixed(), [True] * len(clips)
            case "no_video":
                keep = places < 0
            case "one_frame":
                keep = places == len(clips) // 2
            case "first_frame":
                keep = places == 0
            case "evidence_only":
                keep = chosen
            case "evidence_removed":
                keep = ~chosen
            case "random_clips":
                keep = chosen[self.draws[: len(clips)].argsort(kind="stable")]
            case _:
                raise ValueError(probe)
        return clips, keep.tolist()


def shuffled_places(count: int, rng: np.random.Generator, read: int | None = None) -> np.ndarray:
    """Return a new order of a video's clips, never the one they are in.

    A model that will ``read`` so many, evenly spaced, finds the same ones at those places.
    """
    places = np.arange(count)
    if read and read < count:
        is_read = np.isin(places, sample_clips(count, read).frames)
        for group in (places[is_read], places[~is_read]):
            places[group] = group[shuffled_places(len(group), rng)]
        return places
    while count > 1 and (np.diff(places) > 0).all():
        rng.shuffle(places)
    return places
