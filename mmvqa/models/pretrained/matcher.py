"""An image-text model, which puts frames and texts in one space."""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor
from torch.nn import functional as F

from mmvqa.errors import UserError
from mmvqa.evidence.tracks import IMAGES, SENTENCES, siglip_scale
from mmvqa.io.cache.store import digest
from mmvqa.models.pretrained.frames import Frame, FrameCache
from mmvqa.models.pretrained.hub import HubModel, class_of, weights_key
from mmvqa.models.pretrained.int8 import to_int8
from mmvqa.registry import MODELS

_TEXTS_AT_ONCE = 64
_LIVE: WeakValueDictionary[object, "ImageTextMatcher"] = WeakValueDictionary()


@MODELS.register_module()
class ImageTextMatcher(HubModel):
    """A model such as SigLIP or CLIP. For precomputed features, also a sentence encoder.

    It takes ``name``, ``revision``, ``dtype`` and ``processor``, as any hub model does.

    Attributes:
        key: A name for all that decides its vectors.
        scale: What their similarities are worth.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reads_images = all(hasattr(self.model, f"get_{x}_features") for x in ("image", "text"))
        if not self.reads_images and self.model.main_input_name != "input_ids":
            raise UserError(f"{self.name} is no image-text model like SigLIP or CLIP.")
        self._convert()
        self.positions = self.model.config.get_text_config().max_position_embeddings
        self.scale = IMAGES if self.reads_images else SENTENCES
        if hasattr(self.model, "logit_bias"):
            logits = self.model.logit_scale.float().exp(), self.model.logit_bias
            self.scale = siglip_scale(*map(float, logits))
        self.key = self._key(kwargs)
        _LIVE[self.key] = self

    @classmethod
    def _key(cls, settings: Mapping[str, Any]) -> str:
        weights = weights_key(settings["name"], settings.get("revision"))
        precision, processor = settings.get("dtype", "float32"), settings.get("processor")
        return digest([cls.__name__, weights, precision, processor])

    def _convert(self) -> None:
        super()._convert()
        if self.is_int8 and self.reads_images:  # Padded, a question costs a third of a frame.
            to_int8(self.model.text_model.encoder)

    def forget(self) -> None:
        self._embeddings = FrameCache(20)
        self._texts: LRUCache[str, np.ndarray] = LRUCache(256)

    @staticmethod
    def borrowed(settings: Mapping[str, Any]) -> "ImageTextMatcher | None":
        """Return a matcher of these weights that a model in this process already holds."""
        kind = class_of(settings)
        return _LIVE.get(kind._key(settings)) if issubclass(kind, ImageTextMatcher) else None

    def _embed_images(self, frames: list[Frame]) -> Tensor:
        images = self.processor.image_processor([f.image for f in frames], return_tensors="pt")
        found = self.model.get_image_features(**self.on_device(images)).pooler_output
        return F.normalize(found.float(), dim=-1).cpu()

    def require_images(self) -> None:
        if not self.reads_images:
            raise UserError(
                f"{self.name} reads no images. Use a model like SigLIP or CLIP for the evidence, "
                "or give --features that are in its space."
            )

    @torch.no_grad()
    def embed_frames(self, frames: Sequence[Frame]) -> np.ndarray:
        """Return ``[K, C]``, of unit length."""
        self.require_images()
        return torch.stack(self._embeddings.get(frames, self._embed_images, 8)).numpy()

    def _embed_texts(self, texts: list[str]) -> Tensor:
        # SigLIP reads its last position, so it needs the padding that it was trained with.
        padding = "max_length" if "siglip" in self.model.config.model_type else True
        limit = min(self.positions, self.tokenizer.model_max_length)
        options = {"padding": padding, "truncation": True, "max_length": limit}
        tokens = self.on_device(self.tokenizer(texts, return_tensors="pt", **options))
        if self.reads_images:
            return self.model.get_text_features(**tokens).pooler_output
        return (self.model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    @torch.no_grad()
    def embed_together(self, texts: Sequence[str]) -> np.ndarray:
        """Return ``[N, C]``, of unit length, from one batch."""
        return F.normalize(self._embed_texts(list(texts)).float(), dim=-1).cpu().numpy()

    def embed_apart(self, texts: Sequence[str]) -> np.ndarray:
        """Embed each text alone, so that its rounding does not depend on the others."""
        return np.concatenate([self.embed_texts([text]) for text in texts])

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return ``[N, C]``, of unit length. A text is cut to the model's length."""
        found = {text: self._texts[text] for text in texts if text in self._texts}
        lacking = [text for text in dict.fromkeys(texts) if text not in found]
        for start in range(0, len(lacking), _TEXTS_AT_ONCE):
            part = lacking[start : start + _TEXTS_AT_ONCE]
            found |= dict(zip(part, self.embed_together(part), strict=True))
        self._texts.update(found)
        return np.stack([found[text] for text in texts])
