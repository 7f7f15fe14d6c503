"""How a chat model is shown its frames: as separate images, or as its family's video."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mmvqa.errors import UserError
from mmvqa.models.pretrained.frames import Frame

_TENSORS = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
_AS_GIVEN = {"do_sample_frames": False, "input_data_format": "channels_last"}
_BLANK = np.zeros((32, 32, 3), np.uint8)
_LONGEST = 4096

Pixels = Callable[[Frame], Any]


class AsImages:
    """Each frame is an image of one tile, with no time.

    Args:
        processor: The model's.
        config: Likewise.
    """

    def __init__(self, processor: Any, config: Any) -> None:
        self.processor, self.config = processor, config
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False

    def _chat(self, shown: Sequence[dict[str, Any]], prompt: str, **options: Any) -> Any:
        if "enable_thinking" in str(self.processor.chat_template):
            options["enable_thinking"] = False
        message = {"role": "user", "content": [*shown, {"type": "text", "text": prompt}]}
        return self.processor.apply_chat_template([message], add_generation_prompt=True, **options)

    def ids(self, text: str) -> list[int]:
        return self.processor.tokenizer(text, add_special_tokens=False).input_ids

    def text(self, prompt: str, frames: int = 1) -> str:
        """Return the whole chat, with the template's marks in place of the frames."""
        return self._chat([{"type": "image", "image": None}] * frames, prompt)

    def inputs(self, frames: Sequence[Frame], prompt: str) -> Any:
        """Return the model's arguments."""
        images = [{"type": "image", "image": frame.image} for frame in frames]
        whole = {"crop_to_patches": False} if self.config.model_type == "internvl" else None
        return self._chat(images, prompt, processor_kwargs=whole, **_TENSORS)

    def tail(self, prompt: str, frames: int = 1) -> list[int]:
        """Return the chat's tokens after its last frame."""
        ids = self.ids(self.text(prompt, frames))
        return ids[len(ids) - ids[::-1].index(self.ids(self.processor.image_token)[0]) :]

    def key(self, frames: Sequence[Frame]) -> object:
        """Return all that the model learns of these frames."""
        return tuple(frame.key for frame in frames)

    def frame_by_frame(self, frames: Sequence[Frame], prompt: str) -> tuple[Any, Pixels]:
        """Return SmolVLM's arguments without pixels, and what gives one frame's to its tower."""
        inputs, places = self.inputs(frames, prompt), {f.key: n for n, f in enumerate(frames)}
        pixels = take_pixels(inputs)
        return inputs, lambda frame: {k: v[:, [places[frame.key]]] for k, v in pixels.items()}


class AsEqualImages(AsImages):
    """Each frame takes the same number of tokens, so that training can store and swap them.

    Args:
        processor: The model's.
        config: Likewise.
        size: The width and the height that frames get, if the prompt depends on their size.

    Attributes:
        size: None where frames are left as they are.
        least: 2 where a lone image would be cut into tiles. A lone frame is then shown twice.
        tokens: Those of one frame.
    """

    def __init__(self, processor: Any, config: Any, size: Sequence[int]) -> None:
        super().__init__(processor, config)
        if len(size) != 2 or not all(isinstance(n, int) and 16 <= n <= _LONGEST for n in size):
            raise UserError(f"frame_size must be a width and a height from 16 to {_LONGEST}.")
        self.size: tuple[int, int] | None = None
        self.least, (width, height) = 1, size
        square, wide = self.blank(2), self.blank(2, (128, 512))
        if any(not square[k].equal(wide[k]) for k in square if not k.startswith("pixel_")):
            self.size = width, height
        self.tokens = self._count(2) // 2
        self.least += self._count(1) != self.tokens

    def blank(self, count: int, shape: tuple[int, int] = (32, 32)) -> Any:
        """Return the model's arguments for so many black frames."""
        return self.inputs([Frame.of(np.zeros((*shape, 3), np.uint8))] * count, "?")

    def _count(self, frames: int) -> int:
        return int((self.blank(frames)["input_ids"] == self.config.image_token_id).sum())

    def inputs(self, frames: Sequence[Frame], prompt: str) -> Any:
        if self.size:
            frames = [replace(f, pixels=np.asarray(f.image.resize(self.size))) for f in frames]
        return super().inputs([*frames] * (self.least if len(frames) == 1 else 1), prompt)


def take_pixels(inputs: Any) -> dict[str, Any]:
    return {key: inputs.pop(key) for key in list(inputs) if key.startswith("pixel_")}


def _timing(frames: Sequence[Frame]) -> dict[str, Any]:
    """Return transformers' video metadata. At one "frame" a second, an index is an exact time."""
    times = [frame.time for frame in frames]
    interval = frames[0].interval or (times[-1] - times[0]) / max(len(times) - 1, 1) or 1.0
    return {
        "fps": 1.0,
        "frames_indices": times,
        "total_num_frames": interval * len(times),  # Qwen2.5-VL takes its frame rate from this.
        "duration": frames[0].duration or times[-1] + interval,
    }


class AsVideo(AsImages):
    """The frames go through the processor's video input, with their true times."""

    FAMILIES = ("smolvlm", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "llava_onevision", "internvl")

    def is_supported(self) -> bool:
        """Say whether the family has video, and this model was saved with what that takes."""
        if self.config.model_type not in self.FAMILIES:
            return False
        if self.config.model_type == "smolvlm":
            side = self.processor.video_processor.max_image_size["longest_edge"]
            patches = (side // self.config.vision_config.patch_size) ** 2
            if patches // self.config.scale_factor**2 != self.processor.image_seq_len:
                return False
        return self.processor.video_token in self.text("?")

    def text(self, prompt: str, frames: int = 1) -> str:
        return self._chat([{"type": "video"}], prompt)

    def inputs(self, frames: Sequence[Frame], prompt: str, **settings: Any) -> Any:
        if len(frames) == 1 and self.config.model_type == "qwen3_vl":  # It reads them in pairs.
            frames = [*frames] * 2
        settings |= _AS_GIVEN | {"video_metadata": [_timing(frames)]}
        video = {"type": "video", "video": np.stack([frame.pixels for frame in frames])}
        return self._chat([video], prompt, processor_kwargs=settings, **_TENSORS)

    def _after_video(self, prompt: str) -> str:
        return self.text(prompt).rpartition(self.processor.video_token)[2]

    @cached_property
    def _closing(self) -> str:
        """What the processor writes after the last frame. It can merge with the prompt's start."""
        ids = self.inputs([Frame.of(_BLANK)] * 2, "?")["input_ids"][0].tolist()
        marks = [self.ids(self.processor.image_token), self.ids(self.processor.video_token)]
        last = max(place for place, token in enumerate(ids) if [token] in marks)
        rest = self.processor.tokenizer.decode(ids[last + 1 :], clean_up_tokenization_spaces=False)
        return rest.removesuffix(self._after_video("?"))

    def tail(self, prompt: str, frames: int = 1) -> list[int]:
        return self.ids(self._closing + self._after_video(prompt))

    def key(self, frames: Sequence[Frame]) -> object:
        return tuple((f.key, f.time, f.interval, f.duration) for f in frames)

    def frame_by_frame(self, frames: Sequence[Frame], prompt: str) -> tuple[Any, Pixels]:
        """Its tokens do not depend on the pixels, which it enlarges to several megabytes each."""
        inputs = self.inputs([replace(f, pixels=_BLANK) for f in frames], prompt, do_resize=False)
        take_pixels(inputs)
        process = self.processor.video_processor
        return inputs, lambda frame: process([frame.pixels[None]], return_tensors="pt", **_AS_GIVEN)
