"""Chat models that read images, through transformers' general interfaces."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mmvqa.errors import UserError
from mmvqa.models.pretrained.frames import Frame, FrameCache
from mmvqa.models.pretrained.packing import Run, SharedPrompt
from mmvqa.models.pretrained.reader import Reader, Reply, extend
from mmvqa.registry import MODELS

# The families in which the tests compare a shared prompt with plain transformers. Others may have
# positions or masks of their own, which would give wrong answers in silence.
_SHARING = ("smolvlm", "llava_onevision", "qwen2_vl", "qwen2_5_vl")
_OPTION_TOKENS_AT_ONCE = 512


def _resized(inputs: dict[str, Any], ids: Tensor) -> dict[str, Any]:
    """Return a prompt's inputs for other ``ids`` ``[1, T]``: its start, or it and more text."""
    before, change = inputs["input_ids"].shape, (0, ids.shape[1] - inputs["input_ids"].shape[1])
    per_token = {
        key: F.pad(value, change, value=int(key == "attention_mask"))
        for key, value in inputs.items()
        if key.endswith(("attention_mask", "type_ids")) and value.shape == before
    }
    return inputs | per_token | {"input_ids": ids}


@MODELS.register_module()
class ChatVLM(Reader):
    """Any model of ``AutoModelForImageTextToText`` that has a chat template.

    Args:
        prompt: An open question's text, in which ``{question}`` stands for it.
        choice_prompt: The same for multiple choice. The options are not shown: each is scored as
            the reply, so their order and number do not matter.
        share: Read the frames once for all questions, in the families where that is tested.
        **kwargs: The arguments of ``Reader``.
    """

    loader = "AutoModelForImageTextToText"
    length_power = 0.5  # A chat model predicts filler words so well that a mean favours them.

    def __init__(
        self,
        prompt: str = "{question} Answer with a single word.",
        choice_prompt: str = "{question} Answer briefly.",
        share: bool = True,
        **kwargs: Any,
    ) -> None:
        if "{question}" not in prompt or "{question}" not in choice_prompt:
            raise UserError("A prompt must hold {question}, which stands for the question.")
        super().__init__(**kwargs)
        if not getattr(self.processor, "chat_template", None):
            raise UserError(f"{self.name} has no chat template, so mmvqa cannot ask it a question.")
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False  # A frame is one tile.
        self.prompt, self.choice_prompt = prompt, choice_prompt
        config = self.model.config
        layers = getattr(config.get_text_config(), "layer_types", None) or ()
        self.share = share and config.model_type in _SHARING and set(layers) <= {"full_attention"}
        ends = self.model.generation_config.eos_token_id
        self.ends = ends if isinstance(ends, list) else [ends]
        self._openings: dict[int, list[int]] = {}

    def forget(self) -> None:
        self._features = FrameCache(100)
        self._last: tuple[list[bytes], SharedPrompt] | None = None

    def as_text(self, text: str) -> str:
        """Start with a capital, as chat data does. SmolVLM2 answers far worse without one."""
        return super().as_text(text[:1].upper() + text[1:])

    def _texts(self, prompt: str, questions: Sequence[str]) -> list[str]:
        return [prompt.replace("{question}", self.as_text(question)) for question in questions]

    def _chat(self, images: Sequence[Any], text: str, **options: Any) -> Any:
        content = [
            *({"type": "image", "image": own} for own in images),
            {"type": "text", "text": text},
        ]
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, **options
        )

    def _inputs(self, frames: Sequence[Frame], text: str) -> dict[str, Any]:
        options = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
        return self.on_device(self._chat([frame.image for frame in frames], text, **options))

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def _tail(self, frames: int, text: str) -> list[int]:
        """Return the prompt's tokens after its last image."""
        ids = self._ids(self._chat([None] * frames, text))
        return ids[len(ids) - ids[::-1].index(self._ids(self.processor.image_token)[0]) :]

    def _with_cached_frames(
        self, frames: Sequence[Frame], inputs: dict[str, Any]
    ) -> dict[str, Any]:
        """Put features in place of SmolVLM's pixels. It embeds each frame on its own."""
        from transformers.modeling_outputs import BaseModelOutputWithPooling

        pixels = {key: inputs.pop(key) for key in list(inputs) if key.startswith("pixel_")}
        places = {frame.key: place for place, frame in enumerate(frames)}

        def embed(lacking: list[Frame]) -> Any:
            own = {key: value[:, [places[lacking[0].key]]] for key, value in pixels.items()}
            return self.model.get_image_features(**own).pooler_output

        features = BaseModelOutputWithPooling(pooler_output=self._features.get(frames, embed, 1))
        return inputs | {"mm_encoder_outputs": {"image": features}}

    def _shared(self, frames: Sequence[Frame], text: str) -> SharedPrompt | None:
        """Return the prompt up to its last image, or None if the question does not follow that."""
        keys = [frame.key for frame in frames]
        if self.share and (self._last is None or self._last[0] != keys):
            self._last, inputs, tail = (
                None,
                self._inputs(frames, text),
                self._tail(len(frames), text),
            )
            ids = inputs["input_ids"]
            self.share = (
                tail != self._tail(len(frames), "") and ids[0, -len(tail) :].tolist() == tail
            )
            if self.share:
                inputs = _resized(inputs, ids[:, : -len(tail)])
                if self.model.config.model_type == "smolvlm":
                    inputs = self._with_cached_frames(frames, inputs)
                self._last = keys, SharedPrompt(self.model, inputs)
        if self._last is None:
            return None
        self._last[1].rewind()
        return self._last[1]

    def _generate_alone(self, frames: Sequence[Frame], text: str) -> Reply:
        greedy = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}
        wanted = {"return_dict_in_generate": True, "output_logits": True}
        inputs, reply = self._inputs(frames, text), Reply()
        found = self.model.generate(
            **inputs, max_new_tokens=self.max_new_tokens, **greedy, **wanted
        )
        for logits in found.logits:
            extend([reply], [0], logits, self.ends)
        return reply

    def generate(self, frames: Sequence[Frame], questions: Sequence[str]) -> list[Reply]:
        texts = self._texts(self.prompt, questions)
        if (prompt := self._shared(frames, texts[0])) is None:
            return [self._generate_alone(frames, text) for text in texts]
        tails, replies = [self._tail(len(frames), text) for text in texts], [Reply() for _ in texts]
        runs = [Run(tail, 0, row) for row, tail in enumerate(tails)]
        for step in count():
            rows = extend(replies, [run.question for run in runs], prompt.read(runs), self.ends)
            if not rows or step + 1 >= self.max_new_tokens:
                break
            runs = [Run(replies[row].tokens[-1:], len(tails[row]) + step, row) for row in rows]
        return replies

    def _option_ids(self, options: Sequence[str]) -> list[list[int]]:
        """Write each option as the model would start its reply."""
        space = "" if self._chat([None], "?")[-1].isspace() else " "
        return [self._ids(space + self.as_text(option)) for option in options]

    def opening(self, frames: int) -> list[int]:
        """Return a prompt's tokens up to its last image, if all images take the same number."""
        if frames not in self._openings:
            blank = [Frame.of(np.zeros((16, 16, 3), np.uint8))] * frames
            ids = self._inputs(blank, "?")["input_ids"][0].tolist()
            self._openings[frames] = ids[: -len(self._tail(1, "?"))]
        return self._openings[frames]

    def prompt_tokens(self, question: str, choice: bool) -> list[int]:
        return self._tail(
            1, *self._texts(self.choice_prompt if choice else self.prompt, [question])
        )

    def reply_tokens(self, text: str, choice: bool) -> list[int]:
        """An answer ends with a full stop, as the model's own do."""
        return (
            self._option_ids([text])[0]
            if choice
            else self._option_ids([f"{text}."])[0] + self.ends[:1]
        )

    def answer_of(self, reply: Reply) -> str:
        text = super().answer_of(reply).removesuffix(".")
        return text if text[1:2].isupper() else text[:1].lower() + text[1:]

    def _score_alone(self, inputs: dict[str, Any], option: list[int]) -> float:
        wanted = inputs["input_ids"].new_tensor(option)
        longer = _resized(inputs, torch.cat([inputs["input_ids"], wanted[None, :-1]], 1))
        logits = self.model(**longer, logits_to_keep=len(option)).logits[0, -len(option) :]
        loss = F.cross_entropy(logits.float(), wanted, reduction="sum").item()
        return self.likelihood(-loss, len(option))

    def score(
        self, frames: Sequence[Frame], questions: Sequence[str], options: Sequence[Sequence[str]]
    ) -> list[list[float]]:
        texts, ids = (
            self._texts(self.choice_prompt, questions),
            list(map(self._option_ids, options)),
        )
        if (prompt := self._shared(frames, texts[0])) is None:
            inputs = (self._inputs(frames, text) for text in texts)
            return [
                [self._score_alone(x, o) for o in own] for x, own in zip(inputs, ids, strict=True)
            ]
        tails = [self._tail(len(frames), text) for text in texts]
        first = (
            prompt.read([Run(tail, 0, row) for row, tail in enumerate(tails)])
            .float()
            .log_softmax(-1)
        )
        totals = [first[row, [option[0] for option in own]].tolist() for row, own in enumerate(ids)]
        runs = [
            Run(option[:-1], len(tails[row]), row, number)
            for row, own in enumerate(ids)
            for number, option in enumerate(own, 1)
            if len(option) > 1
        ]
        step = max(_OPTION_TOKENS_AT_ONCE // max((len(run.tokens) for run in runs), default=1), 1)
        for part in (runs[start : start + step] for start in range(0, len(runs), step)):
            prompt.rewind(sum(map(len, tails)))
            logits = prompt.read(part, every_token=True).split([len(run.tokens) for run in part])
            for run, own in zip(part, logits, strict=True):
                wanted = torch.tensor(ids[run.question][run.option - 1][1:], device=own.device)
                loss = F.cross_entropy(own.float(), wanted, reduction="sum").item()
                totals[run.question][run.option - 1] -= loss
        return [
            [self.likelihood(total, len(option)) for total, option in zip(*pair, strict=True)]
            for pair in zip(totals, ids, strict=True)
        ]
