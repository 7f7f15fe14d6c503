"""Whisper: the text of half a minute of sound, and when each piece of it is said."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.io.video.audio import SPEECH_RATE
from mmvqa.models.pretrained.hub import HubModel, hub_config

STEPS_A_SECOND = 50
"""Whisper hears in steps of 20 ms."""

WINDOW = 30 * STEPS_A_SECOND
"""The most steps that it hears at once."""

# In steps. Attention with nothing to rest on gathers this near to the window's end.
_NEARBY = 10
# A reply is in a loop once this many tokens say the same thing at least this many times.
_LOOP_TOKENS, _LOOP_ROUNDS = 24, 3


class Piece(NamedTuple):
    """A token of the transcript, or the few that make one character.

    Attributes:
        text: With any space before it.
        step: Where the model listened as it wrote this.
        focus: The share of its attention that was near there. It is about a half for a word that
            is heard, and under a tenth for one that is made up.
        log_probability: The mean over its tokens.
    """

    text: str
    step: int
    focus: float
    log_probability: float


def align(attention: np.ndarray) -> list[int]:
    """Give each token a step, never going back, with the most ``attention`` ``[T, S]`` in all."""
    totals = attention.copy()
    for token in range(1, len(totals)):
        totals[token] += np.maximum.accumulate(totals[token - 1])
    steps = [totals.shape[1] - 1]
    for row in totals[::-1]:
        steps.append(int(row[: steps[-1] + 1].argmax()))
    return steps[:0:-1]


def repeated_tokens(tokens: Sequence[int]) -> int:
    """Return how many of the last tokens are a loop's rounds after its first."""
    for period in range(1, len(tokens) // _LOOP_ROUNDS + 1):
        length = period * max(_LOOP_ROUNDS, -(-_LOOP_TOKENS // period))
        if length <= len(tokens) and tokens[-length:-period] == tokens[period - length :]:
            return length - period
    return 0


class Whisper(HubModel):
    """Times its text by its attention, since the times that it can write are often seconds off."""

    loader = "WhisperForConditionalGeneration"

    def __init__(self, name: str, revision: str | None = None) -> None:
        if (kind := hub_config(name, revision).model_type) != "whisper":
            raise UserError(
                f"{name!r} cannot transcribe speech: it is a {kind} model. Give a Whisper model, "
                "such as openai/whisper-small."
            )
        super().__init__(name, revision)
        config, settings = self.model.config, self.model.generation_config
        self._heads = getattr(settings, "alignment_heads", None) or []
        if not self._heads or max(layer for layer, _ in self._heads) >= config.decoder_layers:
            raise UserError(
                f"{name!r} cannot time its words: its generation_config.json has no "
                "alignment_heads that fit it. If it was tuned from another Whisper model, copy "
                "that one's file."
            )
        # Forbidden to write "[Music]", as it is by default, it makes up words instead.
        settings.suppress_tokens = [*range(settings.eos_token_id + 1, config.vocab_size)]

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        from transformers import logging

        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)

    def _write(self, encoded: Any) -> Tensor:
        """Return the prompt, with the language that is heard, and the greedy reply: ``[T]``."""
        from transformers import StoppingCriteriaList

        def is_looping(tokens: Tensor, scores: Any, **_: Any) -> Tensor:
            return tokens.new_tensor([repeated_tokens(tokens[0].tolist())]).bool()

        is_multilingual = getattr(self.model.generation_config, "is_multilingual", False)
        (tokens,) = self.model.generate(
            encoder_outputs=encoded,
            task="transcribe" if is_multilingual else None,
            return_timestamps=False,
            force_unique_generate_call=True,
            num_beams=1,
            max_new_tokens=self.model.config.max_target_positions // 2,
            stopping_criteria=StoppingCriteriaList([is_looping]),
        )
        return tokens[: len(tokens) - repeated_tokens(tokens.tolist())]

    def _reread(self, encoded: Any, tokens: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Return each later token's log-probability ``[T - 1]`` and attention ``[T - 1, S]``."""
        usual = self.model.config._attn_implementation
        self.model.set_attn_implementation("eager")  # The quicker kinds give no weights.
        try:
            out = self.model(
                encoder_outputs=encoded, decoder_input_ids=tokens[None, :-1], output_attentions=True
            )
        finally:
            self.model.set_attn_implementation(usual)
        chances = out.logits[0].log_softmax(-1).gather(1, tokens[1:, None])[:, 0]
        heads = [out.cross_attentions[layer][0, head] for layer, head in self._heads]
        return chances.cpu().numpy(), torch.stack(heads).mean(0).cpu().numpy()

    @torch.inference_mode()
    def listen(self, samples: np.ndarray) -> list[Piece]:
        """Transcribe at most a window of 16 kHz mono, ``[steps, 320]``."""
        loud = samples.ravel() / max(float(np.abs(samples).max()), 1e-6)
        extract = self.processor.feature_extractor
        with self._quietly():
            inputs = self.on_device(extract(loud, sampling_rate=SPEECH_RATE, return_tensors="pt"))
            encoded = self.model.get_encoder()(inputs["input_features"])
            written = self._write(encoded)
            chances, attention = self._reread(encoded, written)
        tokens = written[1:].cpu().numpy()
        is_text = tokens < self.model.generation_config.eos_token_id  # Control tokens come last.
        attention = attention[is_text, : min(len(samples), WINDOW - _NEARBY)]
        return list(self._pieces(tokens[is_text].tolist(), chances[is_text], attention))

    def _pieces(
        self, tokens: list[int], chances: np.ndarray, attention: np.ndarray
    ) -> Iterator[Piece]:
        steps, start = align(attention), 0
        for end in range(1, len(tokens) + 1):
            text = self.tokenizer.decode(tokens[start:end], clean_up_tokenization_spaces=False)
            if not text.endswith("\N{REPLACEMENT CHARACTER}"):
                step = steps[start]
                focus = attention[start, max(step - _NEARBY, 0) : step + _NEARBY + 1].sum()
                yield Piece(text, step, float(focus), float(chances[start:end].mean()))
                start = end
