"""Chat models that read images, through transformers' general interfaces."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.errors import UserError
from mmvqa.io.replies.reasoning import closing_mark
from mmvqa.models.pretrained.decoding import Decoder, Tokens, Watched, padded_tokens
from mmvqa.models.pretrained.frames import Frame, FrameCache
from mmvqa.models.pretrained.hub_reader import HubReader
from mmvqa.models.pretrained.packing import Openings, PackedDecoder
from mmvqa.models.pretrained.reader import Reply
from mmvqa.registry import MODELS

# The families in which the tests compare a shared prompt with plain transformers. Others may have
# positions or masks of their own, which would give wrong answers in silence.
_SHARING = ("smolvlm", "llava_onevision", "qwen2_vl", "qwen2_5_vl")


def _resized(inputs: dict[str, Any], ids: Tensor) -> dict[str, Any]:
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
    return _resized(inputs, torch.cat([ids, ids.new_tensor([tokens])], 1))


def _stems(prompts: Sequence[str], tokens: Sequence[list[int]]) -> list[tuple[int, int]]:
    """Find the rotations of one question, which start with the same line.

    Return for each prompt the first of those, and how many tokens they all start with.
    """
    groups: dict[object, list[int]] = {}
    for row, prompt in enumerate(prompts):
        groups.setdefault(prompt.partition("\n")[0] if "\n" in prompt else row, []).append(row)
    stems: dict[int, tuple[int, int]] = {}
    for rows in groups.values():
        columns = zip(*(tokens[row][:-1] for row in rows), strict=False)
        shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))
        stems |= dict.fromkeys(rows, (rows[0], shared if len(rows) > 1 else 0))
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
        **kwargs: Any,
    ) -> None:
        super().__init__(prompt=prompt, choice_prompt=choice_prompt, **kwargs)
        if not getattr(self.processor, "chat_template", None):
            raise UserError(f"{self.name} has no chat template, so mmvqa cannot ask it a question.")
        image = getattr(self.processor, "image_token", None)
        if image and any(
            str(image) in text for text in (prompt, choice_prompt, self.letter_prompt or "")
        ):
            raise UserError(f"Leave {image} out of the prompt. The frames are put before it.")
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False  # A frame is one tile.
        config = self.model.config
        layers = getattr(config.get_text_config(), "layer_types", None) or ()
        self.share = share and config.model_type in _SHARING and set(layers) <= {"full_attention"}
        ends = self.model.generation_config.eos_token_id
        self.ends = ends if isinstance(ends, list) else [ends]
        self._openings: dict[int, list[int]] = {}

    def forget(self) -> None:
        self._features = FrameCache(100)
        # The repairs come back to a batch's videos with further questions.
        limit = 200 * 2**20
        self._read_before: LRUCache[object, Openings] = LRUCache(
            limit, lambda o: min(o.size, limit)
        )

    def _chat(self, images: Sequence[Any], text: str, **options: Any) -> Any:
        content = [
            *({"type": "image", "image": image} for image in images),
            {"type": "text", "text": text},
        ]
        if "enable_thinking" in str(self.processor.chat_template):
            options["enable_thinking"] = False
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, **options
        )

    @cached_property
    def _reply_start(self) -> str:
        return self._chat([None], "\0").rpartition("\0")[2]

    @cached_property
    def _end_of_reasoning(self) -> str:
        """What must come before an option, if the template has begun the model's reasoning."""
        return f"{mark}\n\n" if (mark := closing_mark(self._reply_start)) else ""

    def _inputs(self, frames: Sequence[Frame], text: str) -> dict[str, Any]:
        options = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
        return self.on_device(self._chat([frame.image for frame in frames], text, **options))

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def _prompt_tokens(self, prompt: str, frames: int = 1) -> list[int]:
        """Return the prompt's tokens after its last image."""
        ids = self._ids(self._chat([None] * frames, prompt))
        return ids[len(ids) - ids[::-1].index(self._ids(self.processor.image_token)[0]) :]

    def _with_cached_frames(
        self, frames: Sequence[Frame], inputs: dict[str, Any]
    ) -> dict[str, Any]:
        """Put features in place of SmolVLM's pixels. It embeds each frame on its own."""
        from transformers.modeling_outputs import BaseModelOutputWithPooling

        pixels = {key: inputs.pop(key) for key in list(inputs) if key.startswith("pixel_")}
        places = {frame.key: place for place, frame in enumerate(frames)}

        def embed(lacking: list[Frame]) -> Any:
            frame = {key: value[:, [places[lacking[0].key]]] for key, value in pixels.items()}
            return self.model.get_image_features(**frame).pooler_output

        features = BaseModelOutputWithPooling(pooler_output=self._features.get(frames, embed, 1))
        return inputs | {"mm_encoder_outputs": {"image": features}}

    def _read_frames(self, frames: Sequence[Frame], prompt: str) -> Openings | None:
        """Read a prompt up to its last image, or return None if the question comes before that."""
        from transformers import DynamicCache

        inputs, tail = self._inputs(frames, prompt), self._prompt_tokens(prompt, len(frames))
        ids, cache = inputs["input_ids"], DynamicCache(config=self.model.config)
        if tail == self._prompt_tokens("", len(frames)) or ids[0, -len(tail) :].tolist() != tail:
            return None
        inputs = _resized(inputs, ids[:, : -len(tail)])
        if self.model.config.model_type == "smolvlm":
            inputs = self._with_cached_frames(frames, inputs)
        self.model(**inputs, cache=cache, use_cache=True, logits_to_keep=1)
        # In Qwen's models, an image takes fewer positions than tokens.
        offset, length = getattr(self.model.base_model, "rope_deltas", None), cache.get_seq_length()
        end = ids.new_tensor([length + (0 if offset is None else int(offset))])
        return Openings.of(cache, ids.new_ones(1, length, dtype=torch.bool), end)

    def _read(self, frames: Sequence[Frame], prompts: list[str], scored: bool) -> Iterator[Decoder]:
        keys = tuple(frame.key for frame in frames)
        if self.share and keys not in self._read_before:
            if openings := self._read_frames(frames, prompts[0]):
                self._read_before[keys] = openings
            self.share = openings is not None
        closing = self._ids(self._end_of_reasoning) if scored else []
        if not self.share:
            for prompt in prompts:
                yield _PlainDecoder(self.model, _followed_by(self._inputs(frames, prompt), closing))
            return
        tails = [self._prompt_tokens(prompt, len(frames)) + closing for prompt in prompts]
        tokens = padded_tokens(tails, self.model.device)
        words = tokens.holding(self.model.get_input_embeddings()(tokens.values))
        openings, stems = self._read_before[keys], _stems(prompts, tails)
        yield PackedDecoder(self.model, openings, [0] * len(prompts), words, stems)

    def opening(self, frames: int) -> list[int]:
        """Return a prompt's tokens up to its last image, if all images take the same number."""
        if frames not in self._openings:
            blank = [Frame.of(np.zeros((16, 16, 3), np.uint8))] * frames
            ids = self._inputs(blank, "?")["input_ids"][0].tolist()
            self._openings[frames] = ids[: -len(self._prompt_tokens("?"))]
        return self._openings[frames]

    def reply_tokens(self, text: str, choice: bool) -> list[int]:
        """Write it as the model would. An answer ends with a full stop, as the model's own do."""
        space = "" if (self._reply_start + self._end_of_reasoning)[-1:].isspace() else " "
        if choice:
            return self._ids(space + self.as_text(text))
        return self._ids(space + self.as_text(f"{text}.")) + self.ends[:1]

    def as_answer(self, text: str) -> str:
        text = text.strip().removesuffix(".")
        return text if text[1:2].isupper() else text[:1].lower() + text[1:]
