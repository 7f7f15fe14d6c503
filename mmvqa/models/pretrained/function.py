"""A Python function as a reader."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mmvqa.errors import UserError
from mmvqa.messages import quoted
from mmvqa.models.pretrained.frames import Frame
from mmvqa.models.pretrained.reader import Question, Reader, Reply
from mmvqa.registry import MODELS

Function = Callable[[np.ndarray, str, list[str] | None], str]
"""From uint8 RGB frames ``[K, H, W, 3]``, a question and its options or None, to a reply."""


def name_of(function: Function) -> str:
    return getattr(function, "__name__", type(function).__name__)


@MODELS.register_module()
class FunctionReader(Reader):
    """Calls ``function(frames, question, options)`` for each question.

    Args:
        function: It returns its reply as a text.
        num_frames: How many frames it always gets. Where there are fewer, they are repeated.
        name: What messages call it. By default its own name.
        **kwargs: The arguments of ``Reader``.
    """

    takes_prompts = False

    def __init__(
        self,
        function: Function,
        num_frames: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # In a tuple, since a torch module would otherwise be moved to mmvqa's device.
        self._function, self.num_frames = (function,), num_frames
        self.name = name or name_of(function)

    def fingerprint(self) -> None:
        """A function can depend on anything, so it is always called again."""

    def describe(self) -> dict[str, Any]:
        return {"kind": "function", "path": name_of(self._function[0])}

    def _reply(self, frames: Sequence[Frame], question: Question) -> Reply:
        count = self.num_frames or len(frames)
        pixels = np.stack([frames[place * len(frames) // count].pixels for place in range(count)])
        try:
            text = self._function[0](pixels, question.text, list(question.options) or None)
        except Exception as error:
            error.add_note(f"{self.name} was answering the question {quoted(question.id)}.")
            raise
        if not isinstance(text, str):
            raise UserError(
                f"{self.name} returned {type(text).__name__} for the question "
                f"{quoted(question.id)}. It must return the answer as a text."
            )
        return Reply(text)

    def generate(self, frames: Sequence[Frame], questions: Sequence[Question]) -> list[Reply]:
        return [self._reply(frames, question) for question in questions]
