"""Hugging Face text encoders, frozen or fine-tuned."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
import torch
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.io.cache.texts import TextCache
from mmvqa.io.records import Record
from mmvqa.models.derived import require_derived
from mmvqa.models.encoders.lost_text import LostText, lost_by
from mmvqa.models.encoders.pretrained import hub_access, load_hub_model, weights_hash
from mmvqa.models.encoders.text import Text, TextEncoder
from mmvqa.registry import MODELS
from mmvqa.structures import Masked

_FROZEN_BATCH = 64


def _token_encoder(model: Any) -> Any:
    """Drop the parts that per-token outputs do not use, which would get no gradient."""
    if model.config.is_encoder_decoder:
        return model.get_encoder()
    if hasattr(model, "pooler"):
        model.pooler = None
    return model


@lru_cache(maxsize=2**16)
def _tokens(tokenizer: Tokenizer, text: Text) -> np.ndarray:
    """Return each token's id and segment, ``[L, 2]``."""
    encoding = tokenizer.encode(*([text] if isinstance(text, str) else text))
    return np.array([encoding.ids or [0], encoding.type_ids or [0]], np.int64).T


def _inputs(model: Any, tokens: Masked) -> dict[str, Tensor]:
    ids, segments = tokens.zeroed().unbind(-1)
    extra = {"token_type_ids": segments} if getattr(model.config, "type_vocab_size", 0) > 1 else {}
    return {"input_ids": ids, **extra}


def _run(model: Any, tokens: Masked) -> Tensor:
    return model(**_inputs(model, tokens), attention_mask=tokens.mask.long()).last_hidden_state


@MODELS.register_module()
class HFTextEncoder(TextEncoder):
    """The last hidden states of a Hugging Face model, such as BERT.

    A checkpoint holds the tokenizer. It holds the model's weights only if they are fine-tuned.

    Args:
        name: The model's name on the hub, or its folder.
        frozen: Keep the weights fixed, and read the outputs from the cache. If false, fine-tune.
        max_length: Longer texts are cut to this many tokens.
        architecture: The model's config, as JSON. ``prepare_config`` fills it in.
        weights_hash: The pretrained weights' hash. ``prepare_config`` fills it in.
        revision: A commit, branch or tag. ``prepare_config`` fills in the commit.
    """

    derived = ("architecture", "weights_hash")
    changes: ClassVar[Mapping[str, Any]] = {}  # To the pretrained model's config.

    def __init__(
        self,
        name: str,
        frozen: bool = True,
        max_length: int = 64,
        architecture: str | None = None,
        weights_hash: str | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__()
        settings = json.loads(require_derived(architecture, self, "architecture"))
        self.name, self.revision, self.max_length = name, revision, max_length
        self.weights_hash = require_derived(weights_hash, self, "weights_hash")
        self.out_channels = settings["width"]
        self.cache = TextCache(self.weights_hash) if frozen else None
        self._frozen_model: list[Any] = []  # In a list, to keep it out of the state dict.
        if not frozen:
            from transformers import AutoConfig, AutoModel

            config = AutoConfig.for_model(**settings["config"])
            self.model = _token_encoder(AutoModel.from_config(config, dtype=torch.float32)).train()

    @classmethod
    def derive(cls, records: Sequence[Record], settings: Mapping[str, Any]) -> dict[str, Any]:
        name = settings["name"]
        model = load_hub_model(name, revision=settings.get("revision"), **cls.changes)
        if model.main_input_name != "input_ids" or hasattr(model.config, "vision_config"):
            raise UserError(f"{name!r} is not a model of text alone. Fix model.text_encoder.name.")
        if issubclass(cls, HFEmbeddings) and not hasattr(model, "embeddings"):
            raise UserError(
                f"{name!r} has no embedding layer like BERT's. Name another model, or set "
                "model.text_encoder.type=mmvqa.HFTextEncoder."
            )
        config = json.loads(model.config.to_json_string())
        return {
            "architecture": json.dumps({"width": model.config.hidden_size, "config": config}),
            "weights_hash": weights_hash(_token_encoder(model)),
        }

    @classmethod
    def fill_cache(
        cls, texts: Iterable[Text], settings: Mapping[str, Any], device: torch.device
    ) -> None:
        if settings.get("frozen", True):
            encoder = MODELS.build(dict(settings))
            encoder.cache.fill(
                (_tokens(encoder.tokenizer, text) for text in texts),
                lambda tokens: encoder._encode_frozen(tokens, device),
            )

    def init_weights(self) -> None:
        if self.cache is None:
            self.model.load_state_dict(self._pretrained().state_dict())

    def _pretrained(self) -> Any:
        with torch.random.fork_rng(devices=[]):
            model = _token_encoder(
                load_hub_model(self.name, revision=self.revision, **self.changes)
            )
        if weights_hash(model) != self.weights_hash:
            raise UserError(
                f"{self.name!r} does not have the weights that this model was made with. Set "
                "model.text_encoder.name to a copy of those."
            )
        return model

    @cached_property
    def tokenizer(self) -> Tokenizer:
        with hub_access(self.name, self.revision) as transformers:
            loaded = transformers.AutoTokenizer.from_pretrained(
                self.name, revision=self.revision, trust_remote_code=False
            )
            tokenizer = self._configured(loaded.backend_tokenizer.to_str())
        # GPT-2's would run a question and its option together.
        end = loaded.sep_token or loaded.eos_token
        if end and not tokenizer.num_special_tokens_to_add(True):
            tokenizer.post_processor = TemplateProcessing(
                "$A", ["$A", end, "$B"], [(end, tokenizer.token_to_id(end))]
            )
        return tokenizer

    def _configured(self, description: str) -> Tokenizer:
        tokenizer = Tokenizer.from_str(description)
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_length)
        return tokenizer

    def get_extra_state(self) -> Tensor:
        return torch.frombuffer(bytearray(self.tokenizer.to_str().encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        self.tokenizer = self._configured(state.cpu().numpy().tobytes().decode())

    @torch.no_grad()
    def _encode_frozen(self, texts: Sequence[np.ndarray], device: torch.device) -> list[np.ndarray]:
        """Return float16 vectors, so that a text reads the same from the cache as afresh."""
        if not self._frozen_model:
            self._frozen_model.append(self._pretrained().eval())
        model, vectors = self._frozen_model[0].to(device), []
        for start in range(0, len(texts), _FROZEN_BATCH):
            part = texts[start : start + _FROZEN_BATCH]
            with torch.autocast(device.type, enabled=False):
                hidden = _run(model, Masked.pad_arrays(part).to(device))
            rows = hidden.half().cpu().numpy()
            vectors += [row[: len(tokens)] for row, tokens in zip(rows, part, strict=True)]
        return vectors

    def unread(self, text: Text) -> LostText:
        return lost_by(self.tokenizer, *([text] if isinstance(text, str) else text))

    def tokenize(self, texts: Sequence[Text], device: torch.device) -> Masked:
        rows = [_tokens(self.tokenizer, text) for text in texts]
        if self.cache is not None:
            cached = [self.cache.get(tokens) for tokens in rows]
            new = [tokens for tokens, found in zip(rows, cached, strict=True) if found is None]
            fresh = iter(self._encode_frozen(new, device) if new else ())
            rows = [next(fresh) if found is None else found for found in cached]
        return Masked.pad_arrays(rows).to(device)

    def forward(self, tokens: Masked) -> Masked:
        frozen = self.cache is not None
        return Masked(tokens.values.float() if frozen else _run(self.model, tokens), tokens.mask)


@MODELS.register_module()
class HFEmbeddings(HFTextEncoder):
    """The embedding layer alone of a model like BERT, fine-tuned. It suits ``ViT``.

    It takes the arguments of ``HFTextEncoder``, but for ``frozen``.
    """

    changes: ClassVar[Mapping[str, Any]] = {"num_hidden_layers": 0}

    def __init__(self, name: str, max_length: int = 40, **derived: Any) -> None:
        super().__init__(name, frozen=False, max_length=max_length, **derived)

    @classmethod
    def fill_cache(
        cls, texts: Iterable[Text], settings: Mapping[str, Any], device: torch.device
    ) -> None:
        """Nothing is frozen, so nothing is cached."""

    def forward(self, tokens: Masked) -> Masked:
        return Masked(self.model.embeddings(**_inputs(self.model, tokens)), tokens.mask)
