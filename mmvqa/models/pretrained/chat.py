"""Chat models that read images or video, through transformers' general interfaces."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.errors import UserError
from mmvqa.io.replies.reasoning import closing_mark
from mmvqa.models.pretrained.chat_inputs import AsEqualImages, AsImages, AsVideo
from mmvqa.models.pretrained.decoding import Decoder, Tokens, Watched, padded_tokens
from mmvqa.models.pretrained.frames import Frame, FrameCache
from mmvqa.models.pretrained.hub_reader import HubReader
from mmvqa.models.pretrained.packing import Openings, PackedDecoder, stem_length
from mmvqa.models.pretrained.reader import Reply
from mmvqa.registry import MODELS

# The families in which the tests compare a shared prompt with plain transformers. Others may have
# positions or masks of their own, which would give wrong answers in silence.
_SHARING = AsVideo.FAMILIES


def with_ids(inputs: dict[str, Any], ids: Tensor) -> dict[str, Any]:
    """Return a prompt's inputs for other ``ids`` ``[1, T]``: its start, or it and more text."""
    before, change = inputs["input_ids"].shape, (0, ids.shape[1] - inputs["input_ids"].shape[1])
    per_token = {
        key: F.pad(value, change, value=int(key == "attention_mask"))
        for key, value in inputs.items()
        if key.endswith(("attention_mask", "type_ids")) and value.shape == before
    }
    return inputs | per_token | {"input_ids": ids}


def _followed_by(inputs: dict[str, Any], tokens: Tokens) -> dict[str, Any]:
    ids = inputs["input_ids"]
    return with_ids(inputs, torch.cat([ids, ids.new_tensor([tokens])], 1))


def _stems(prompts: Sequence[str], tokens: Sequence[list[int]]) -> list[tuple[int, int]]:
    """Find the prompts with the same first line: one question's rotations, or any with subtitles.

    Return for each prompt the first of those, and how many tokens they all start with.
    """
    groups: dict[object, list[int]] = {}
    for row, prompt in enumerate(prompts):
        groups.setdefault(prompt.partition("\n")[0] if "\n" in prompt else row, []).append(row)
    stems: dict[int, tuple[int, int]] = {}
    for rows in groups.values():
        stems |= dict.fromkeys(rows, (rows[0], stem_length([tokens[row] for row in rows])))
    return [stems[row] for row in range(len(prompts))]


class _PlainDecoder(Decoder):
    """One prompt, which transformers reads as it does for any family. Its states are logits."""

    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        super().__init__(1, nn.Identity())
        self.model, self.inputs = model, inputs

    def write(self, ends: Tokens, limit: int, watched: Watched | None = None) -> list[Reply]:
        greedy = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}
        wanted = {"return_dict_in_generate": True, "output_logits": True}
        found = self.model.generate(**self.inputs, max_new_tokens=limit + 1, **greedy, **wanted)
        self._logits = found.logits
        return super().write(ends, min(limit, len(found.logits)), watched)

    def next_states(self, rows: list[int], written: Sequence[Tokens]) -> Tensor:
        return self._logits[min(len(written[0]), len(self._logits) - 1)]

    def reply_states(self, rows: list[int], replies: Sequence[Tokens]) -> Iterator[Tensor]:
        for reply in replies:
            inputs = _followed_by(self.inputs, reply[:-1])
            yield self.model(**inputs, logits_to_keep=len(reply)).logits[0, -len(reply) :]


@MODELS.register_module()
class ChatVLM(HubReader):
    """Any model of ``AutoModelForImageTextToText`` that has a chat template.

    Args:
        prompt: An open question's text, in which ``{question}`` stands for it.
        choice_prompt: The same for multiple choice by likelihood. The options are not shown: each
            is scored as the reply, so their order and number do not matter.
        share: Read the frames once for all questions, in the families where that is tested.
        video: Give the frames to the processor as a video, with their times, in those families.
            Otherwise they are separate images.
        frame_size: The width and the height that such images are stretched to, as in training,
            in a family whose prompt depends on an image's size.
        **kwargs: ``name``, ``revision``, ``dtype`` and ``processor``, as for any hub model, and
            the other arguments of ``Reader``.
    """

    loader = "AutoModelForImageTextToText"
    choices = ("likelihood", "letter")
    length_power = 0.5  # A chat model predicts filler words so well that a mean favours them.

    def __init__(
        self,
        prompt: str = "{question} Answer with a single word.",
        choice_prompt: str = "{question} Answer briefly.",
        share: bool = True,
        video: bool = False,
        frame_size: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(prompt=prompt, choice_prompt=choice_prompt, **kwargs)
        if not getattr(self.processor, "chat_template", None):
            raise UserError(f"{self.name} has no chat template, so mmvqa cannot ask it a question.")
        for mark in (getattr(self.processor, f"{kind}_token", None) for kind in ("image", "video")):
            if mark and any(
                str(mark) in t for t in (prompt, choice_prompt, self.letter_prompt or "")
            ):
                raise UserError(f"Leave {mark} out of the prompt. The frames are put before it.")
        config = self.model.config
        as_video = AsVideo(self.processor, config)
        self.reads_video = video and as_video.is_supported()
        if video and not self.reads_video:
            note = f"mmvqa cannot give {self.name} a video, so it gets separate images."
            warnings.warn(note, stacklevel=2)
        self.shown: AsImages = as_video if self.reads_video else AsImages(self.processor, config)
        if frame_size and not self.reads_video:
            self.shown = AsEqualImages(self.processor, config, frame_size)
        layers = getattr(config.get_text_config(), "layer_types", None) or ()
        self.share = share and config.model_type in _SHARING and set(layers) <= {"full_attention"}
        ends = self.model.generation_config.eos_token_id
        self.ends = ends if isinstance(ends, list) else [ends]

    def forget(self) -> None:
        self._features = FrameCache(100, self._stored_tower)
        # The repairs come back to a batch's videos with further questions.
        limit = 200 * 2**20
        self._read_before: LRUCache[object, Openings] = LRUCache(
            limit, lambda o: min(o.size, limit)
        )

    @cached_property
    def _reply_start(self) -> str:
        return self.shown.text("\0").rpartition("\0")[2]

    @cached_property
    def _end_of_reasoning(self) -> str:
        """What must come before an option, if the template has begun the model's reasoning."""
        return f"{mark}\n\n" if (mark := closing_mark(self._reply_start)) else ""

    def _inputs(self, frames: Sequence[Frame], text: str) -> dict[str, Any]:
        return self.on_device(self.shown.inputs(frames, text))

    def _prompt_tokens(self, prompt: str) -> list[int]:
        return self.shown.tail(prompt)

    def _with_cached_frames(self, frames: Sequence[Frame], prompt: str) -> dict[str, Any]:
        """Return SmolVLM's inputs with features in place of pixels. It embeds each frame alone."""
        from transformers.modeling_outputs import BaseModelOutputWithPooling

        inputs, pixels_of = self.shown.frame_by_frame(frames, prompt)

        def embed(lacking: list[Frame]) -> Any:
            each = list(map(pixels_of, lacking))
            pixels = {key: torch.cat([one[key] for one in each]) for key in each[0]}
            return self.model.get_image_features(**self.on_device(pixels)).pooler_output

        found = self._features.get(frames, embed, self._frames_at_once)
        features = BaseModelOutputWithPooling(pooler_output=found)
        return self.on_device(inputs) | {"mm_encoder_outputs": {"image": features}}

    def _read_frames(self, frames: Sequence[Frame], prompt: str) -> Openings | None:
        """Read a prompt up to its last frame, or return None if the question comes before that."""
        if (tail := self.shown.tail(prompt, len(frames))) == self.shown.tail("", len(frames)):
            return None
        is_smolvlm = self.model.config.model_type == "smolvlm"
        inputs = (self._with_cached_frames if is_smolvlm else self._inputs)(frames, prompt)
        if (ids := inputs["input_ids"])[0, -len(tail) :].tolist() != tail:
            return None
        return Openings.read(self.model, with_ids(inputs, ids[:, : -len(tail)]))

    def _warn_if_long(self, tokens: int) -> None:
        most = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        if most and tokens > most:
            warnings.warn(
                f"A prompt with its frames is longer than the {most:,} tokens that {self.name} was "
                "made for, so its answers may be poor. Lower --frames.",
                stacklevel=2,
            )

    def _read(self, frames: Sequence[Frame], prompts: list[str], scored: bool) -> Iterator[Decoder]:
        keys = self.shown.key(frames)
        if self.share and keys not in self._read_before:
            if openings := self._read_frames(frames, prompts[0]):
                self._read_before[keys] = openings
            self.share = openings is not None
        closing = self.shown.ids(self._end_of_reasoning) if scored else []
        if not self.share:
            for prompt in prompts:
                inputs = _followed_by(self._inputs(frames, prompt), closing)
                self._warn_if_long(inputs["input_ids"].shape[1])
                yield _PlainDecoder(self.model, inputs)
            return
        tails = [self.shown.tail(prompt, len(frames)) + closing for prompt in prompts]
        tokens = padded_tokens(tails, self.model.device)
        words = tokens.holding(self.model.get_input_embeddings()(tokens.values))
        openings, stems = self._read_before[keys], _stems(prompts, tails)
        self._warn_if_long(openings.mask.shape[1] + max(map(len, tails)))
        yield PackedDecoder(self.model, openings, [0] * len(prompts), words, stems)

    def opening(self, frames: int) -> list[int]:
        """Return a prompt's tokens up to its last image, if all images take the same number."""
        blank = [Frame.of(np.zeros((16, 16, 3), np.uint8))] * frames
        return self._inputs(blank, "?")["input_ids"][0, : -len(self._prompt_tokens("?"))].tolist()

    def language_side(self) -> nn.Module:
        return nn.ModuleList([self.model.get_decoder(), self.model.get_output_embeddings()])

    def reply_tokens(self, text: str, choice: bool) -> list[int]:
        """Write it as the model would. An answer ends with a full stop, as the model's own do."""
        space = "" if (self._reply_start + self._end_of_reasoning)[-1:].isspace() else " "
        if choice:
            return self.shown.ids(space + self.as_text(text))
        return self.shown.ids(space + self.as_text(f"{text}.")) + self.ends[:1]

    def as_answer(self, text: str) -> str:
        text = text.strip().removesuffix(".")
        return text if text[1:2].isupper() else text[:1].lower() + text[1:]
