"""Models that are known only by their replies: they get a few frames, and give back a text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mmengine.dataset import Compose

from mmvqa.datasets.transforms import DecodeFrames, PackVQAInputs, SampleFrames
from mmvqa.errors import UserError
from mmvqa.inference.answerer import Answerer, ModelInput
from mmvqa.io.predictions import Prediction
from mmvqa.io.records import normalize_answer
from mmvqa.io.replies.choices import by_letter, by_text, named_option
from mmvqa.io.replies.reasoning import without_reasoning
from mmvqa.messages import quoted

Function = Callable[[np.ndarray, str, list[str] | None], str]
"""From uint8 RGB frames ``[K, H, W, 3]``, a question and its options or None, to a reply."""

FRAMES, MAX_FRAMES = 8, 64
_PIXELS_PER_FRAME = 1280 * 720


def frames_pipeline(count: int) -> Compose:
    """Return the pipeline that gives the middle frame of each of ``count`` equal parts."""
    if not 1 <= count <= MAX_FRAMES:
        raise UserError(f"The number of frames must be from 1 to {MAX_FRAMES}, not {count}.")
    decode = DecodeFrames(max_pixels=count * _PIXELS_PER_FRAME)
    return Compose([SampleFrames(count), decode, PackVQAInputs()])


def kept_frames(own: ModelInput) -> list[np.ndarray]:
    """Return the middle frame of each clip that is to be read. There may be none."""
    keep = own.keep or [True] * len(own.clips)
    clips = zip(own.clips.numpy(), keep, strict=True)
    return [clip[len(clip) // 2] for clip, kept in clips if kept]


def read_reply(own: ModelInput, reply: str, asked_for_letter: bool = False) -> Prediction:
    """Return what a reply answers. One that names no option has the index -1, and is wrong."""
    record, text = own.sample.record, without_reasoning(reply).strip()
    index = None
    if options := record.options:
        index = by_letter(text, options) if asked_for_letter else None
        if index is None:
            index = named_option(text, options)
            if index is None:
                index = -1
            elif by_text(text, options) == index and _repeats(options, index):
                text, index = options[index], None  # A text is right wherever that text stands.
        if index is not None and index >= 0:
            text = options[index]
    asked: dict[str, Any] = {"video": record.video, "question": record.question}
    return Prediction(record.id, text, index, clip_times=own.sample.clip_times, **asked)


def _repeats(options: Sequence[str], index: int) -> bool:
    return [*map(normalize_answer, options)].count(normalize_answer(options[index])) > 1


@dataclass(frozen=True)
class FunctionAnswerer(Answerer):
    """A Python function. It always gets as many frames: the kept ones repeated, or black ones."""

    name: str
    function: Function

    def _reply(self, own: ModelInput) -> str:
        record, count = own.sample.record, len(own.clips)
        kept = kept_frames(own) or [np.zeros_like(own.clips[0, 0].numpy())]
        frames = np.stack([kept[place * len(kept) // count] for place in range(count)])
        try:
            reply = self.function(frames, record.question, list(record.options or ()) or None)
        except Exception as error:
            error.add_note(f"{self.name} was answering the question {quoted(record.id)}.")
            raise
        if not isinstance(reply, str):
            raise UserError(
                f"{self.name} returned {type(reply).__name__} for the question "
                f"{quoted(record.id)}. It must return the answer as a text."
            )
        return reply

    def answer(self, inputs: Sequence[ModelInput]) -> list[Prediction]:
        return [read_reply(own, self._reply(own)) for own in inputs]
