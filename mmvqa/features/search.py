"""Searching one video: its frames and its tracks of text, through the index."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache

from mmvqa.devices import local_device
from mmvqa.errors import UserError
from mmvqa.evidence.choice import Evidence, choose_evidence, with_note
from mmvqa.evidence.hits import Search
from mmvqa.evidence.queries import Query
from mmvqa.evidence.tracks import Track
from mmvqa.features.index import STEP, FrameIndex, check_budget, text_track
from mmvqa.io.subtitles import Cue
from mmvqa.models.pretrained import ImageTextMatcher
from mmvqa.models.pretrained.hub import hub_name, pinned_revision, usual_dtype
from mmvqa.registry import MODELS, building

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def encoder_named(source: str, dtype: str | None, device: torch.device) -> dict[str, Any]:
    """Return the config of an encoder, from its folder, its hub name, or that with a revision."""
    settings = hub_name(source)
    settings["revision"] = pinned_revision(str(settings["name"]), settings["revision"])
    settings["dtype"] = dtype or usual_dtype(device, [settings])
    return {"type": "mmvqa.ImageTextMatcher", **settings}


class VideoSearch:
    """Loads each encoder when it is first needed.

    Args:
        matcher: The config of an ``ImageTextMatcher`` for the frames, or its name.
        text_model: The name of a sentence encoder, for subtitles, captions and speech.
        index_frames: The index's budget for each video.
        dtype: For an encoder that is given by name. With None, its usual one.
        device: Where to run an encoder that no model of this process holds.
    """

    def __init__(
        self,
        matcher: Mapping[str, Any] | str,
        text_model: str | None = None,
        index_frames: int | None = None,
        dtype: str | None = "float32",
        device: torch.device | None = None,
    ) -> None:
        check_budget(index_frames)
        self._matcher, self._text_model = matcher, text_model or TEXT_MODEL
        self._budget, self._dtype, self._device = index_frames, dtype, device
        self._text_tracks: LRUCache[tuple[Cue, ...], Track] = LRUCache(4)

    def _built(self, source: Mapping[str, Any] | str) -> ImageTextMatcher:
        device = self._device or local_device()
        settings = encoder_named(source, self._dtype, device) if isinstance(source, str) else source
        with building():
            held = ImageTextMatcher.borrowed(settings)
            return held or MODELS.build(dict(settings)).to(device)

    @cached_property
    def frames(self) -> FrameIndex:
        return FrameIndex(self._built(self._matcher), self._budget)

    @cached_property
    def encoder(self) -> ImageTextMatcher:
        if (beside := not isinstance(self._matcher, str)) and self._device is None:
            self._device = self.frames.matcher.model.device
        try:
            encoder = self._built(self._text_model)
        except UserError as error:
            otherwise = ", or --no-evidence" * beside
            raise UserError(
                f"{error}\nText is searched with {self._text_model}, unless you give --text-model "
                f"with a sentence encoder's folder{otherwise}."
            ) from error
        if encoder.reads_images:
            raise UserError(f"{encoder.name} is no sentence encoder, as {TEXT_MODEL} is.")
        return encoder

    def text_tracks(self, cue_lists: Sequence[Sequence[Cue]]) -> list[Track]:
        tracks = []
        for cues in map(tuple, filter(None, cue_lists)):
            if cues not in self._text_tracks:
                self._text_tracks[cues] = text_track(self.encoder, cues)
            tracks.append(self._text_tracks[cues])
        return tracks

    def searches(self, query: Query, tracks: Sequence[Track]) -> list[Search]:
        encoders = (self.frames.matcher if t.texts is None else self.encoder for t in tracks)
        return [Search.of(t, query, e.embed_apart) for t, e in zip(tracks, encoders, strict=True)]

    def coarseness(self, seconds: float) -> str | None:
        """Say what the index of a video this long may miss, if the budget makes it coarser."""
        if self._budget is None or (step := self.frames.step(seconds)) <= STEP:
            return None
        return f"Only a frame every {step:.3g} s was searched, so a briefer event may be missed."

    def evidence(
        self, query: Query, video: Path, times: np.ndarray, cue_lists: Sequence[Sequence[Cue]]
    ) -> Evidence:
        """Return a question's evidence. ``times`` are the starts of the frames, and the end."""
        index = self.frames  # A model that reads no images is refused, whatever the question.
        if not query.texts:
            return choose_evidence(query, [])
        tracks = [index.track(video, query.scope, times), *self.text_tracks(cue_lists)]
        found = choose_evidence(query, self.searches(query, tracks))
        return with_note(found, self.coarseness(times[-1] - times[0]))
