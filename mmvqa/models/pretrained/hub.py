"""A Hugging Face model with its processor, at one revision. No code of its own is ever run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mmvqa.errors import check_choice
from mmvqa.io.cache.videos import fingerprint
from mmvqa.models.encoders.pretrained import hub_access, load_hub_model
from mmvqa.registry import MODELS, building

DTYPES = ("float32", "bfloat16", "float16")
_COMMIT = re.compile("[0-9a-f]{40}")


def hub_name(source: str) -> dict[str, Any]:
    """Read a folder, a hub name, or one with ``@revision``."""
    name, _, revision = (source, "", "") if Path(source).is_dir() else source.partition("@")
    return {"name": name, "revision": revision or None}


def pinned_revision(name: str, revision: str | None = None) -> str | None:
    """Return the commit that a revision of a hub model stands for. A folder has none."""
    if Path(name).is_dir():
        return None
    with hub_access(name) as transformers:
        file = transformers.utils.cached_file(name, "config.json", revision=revision)
    return Path(file).parent.name  # The cache keeps each commit's files in a folder of its name.


def weights_key(name: str, revision: str | None) -> object:
    """Return what changes whenever a hub model's weights do, or a folder's."""
    commit = revision if _COMMIT.fullmatch(revision or "") else pinned_revision(name, revision)
    return fingerprint(Path(name)) if Path(name).is_dir() else [name, commit]


def hub_config(name: str, revision: str | None) -> Any:
    with hub_access(name) as transformers:
        load = transformers.AutoConfig.from_pretrained
        return load(name, revision=revision, trust_remote_code=False)


class HubModel(nn.Module):
    """Loads its weights as it is built, so that it can never answer with random ones.

    Args:
        name: The model's name on the hub, or its folder.
        revision: A commit, branch or tag. By default the latest.
        dtype: ``"float32"``, ``"bfloat16"`` or ``"float16"``.
        processor: Settings for the model's processor.
        spread: Spread the layers over all GPUs, for a model that fits on none. They then stay.
    """

    loader = "AutoModel"

    def __init__(
        self,
        name: str,
        revision: str | None = None,
        dtype: str = "float32",
        processor: dict[str, Any] | None = None,
        spread: bool = False,
    ) -> None:
        super().__init__()
        self.name, self.revision, self.spread = name, revision, spread
        precision = getattr(torch, check_choice("dtype", dtype, DTYPES))
        # Left open, the attention is the config file's to choose, and it can name code to fetch.
        settings: dict[str, Any] = {"revision": revision, "attn_implementation": None}
        settings |= {"device_map": "auto"} if spread else {}
        model = load_hub_model(name, self.loader, precision, **settings)
        self.model = model.eval().requires_grad_(False)
        with hub_access(name) as transformers:
            settings = {**(processor or {}), "revision": revision, "trust_remote_code": False}
            self.processor = transformers.AutoProcessor.from_pretrained(name, **settings)
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        self.forget()

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        """torch moves a module through this."""
        return self if self.spread else super()._apply(*args, **kwargs)

    def forget(self) -> None:
        """Start anew what is kept of the frames seen so far."""

    def on_device(self, inputs: Any) -> dict[str, Any]:
        """Return a processor's tensors where the model is, and in its precision."""
        return {
            key: value.to(
                self.model.device, self.model.dtype if value.is_floating_point() else None
            )
            for key, value in inputs.items()
            if torch.is_tensor(value)
        }


def class_of(settings: Mapping[str, Any] | None) -> type:
    """Return the class that a part's config names, or ``object`` if it names none."""
    kind = (settings or {}).get("type")
    with building():
        kind = MODELS.get(kind) if isinstance(kind, str) else kind
    return kind if isinstance(kind, type) else object


def is_hub_model(settings: Mapping[str, Any] | None) -> bool:
    return issubclass(class_of(settings), HubModel)
