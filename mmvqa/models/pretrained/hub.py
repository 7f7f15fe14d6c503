"""A Hugging Face model with its processor, at one revision. No code of its own is ever run."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mmvqa.devices import INT8, best_dtype, has_int8
from mmvqa.errors import check_choice
from mmvqa.io.cache.videos import fingerprint
from mmvqa.models.encoders.pretrained import hub_access, load_hub_model
from mmvqa.models.pretrained import int8
from mmvqa.registry import MODELS, building

FLOATS = ("float32", "bfloat16", "float16")
DTYPES = (*FLOATS, INT8)
_COMMIT = re.compile("[0-9a-f]{40}")


def hub_name(source: str) -> dict[str, Any]:
    """Read a folder, a hub name, or one with ``@revision``."""
    name, _, revision = (source, "", "") if Path(source).is_dir() else source.partition("@")
    return {"name": name, "revision": revision or None}


def pinned_revision(name: str, revision: str | None = None) -> str | None:
    """Return the commit that a revision of a hub model stands for. A folder has none."""
    if Path(name).is_dir():
        return None
    with hub_access(name, revision) as transformers:
        file = transformers.utils.cached_file(name, "config.json", revision=revision)
    return Path(file).parent.name  # The cache keeps each commit's files in a folder of its name.


def weights_key(name: str, revision: str | None) -> object:
    """Return what changes whenever a hub model's weights do, or a folder's."""
    commit = revision if _COMMIT.fullmatch(revision or "") else pinned_revision(name, revision)
    return fingerprint(Path(name)) if Path(name).is_dir() else [name, commit]


def hub_config(name: str, revision: str | None) -> Any:
    with hub_access(name, revision) as transformers:
        load = transformers.AutoConfig.from_pretrained
        return load(name, revision=revision, trust_remote_code=False)


def usual_dtype(device: torch.device, parts: Sequence[Mapping[str, Any]]) -> str:
    """Return the default precision of some hub models that work together."""
    if (native := best_dtype(device)) != "float32" or not (parts and has_int8(device)):
        return native
    if any(part.get("adapter") for part in parts):  # They have learnt from an exact tower.
        return native
    configs = (hub_config(part["name"], part.get("revision")) for part in parts)
    return INT8 if all(map(int8.pays_for, configs)) else native


class HubModel(nn.Module):
    """Loads its weights as it is built, so that it can never answer with random ones.

    Args:
        name: The model's name on the hub, or its folder.
        revision: A commit, branch or tag. By default the latest.
        dtype: ``"float32"``, ``"bfloat16"``, ``"float16"``, or ``"int8"`` for the vision tower
            with the rest in the first.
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
        self.is_int8 = check_choice("dtype", dtype, DTYPES) == INT8
        if self.is_int8:
            int8.check_family(name, hub_config(name, revision))
        precision = torch.float32 if self.is_int8 else getattr(torch, dtype)
        # Left open, the attention is the config file's to choose, and it can name code to fetch.
        settings: dict[str, Any] = {"revision": revision, "attn_implementation": None}
        settings |= {"device_map": "auto"} if spread else {}
        model = load_hub_model(name, self.loader, precision, **settings)
        self.model = model.eval().requires_grad_(False)
        with hub_access(name, revision) as transformers:
            settings = {**(processor or {}), "revision": revision, "trust_remote_code": False}
            self.processor = transformers.AutoProcessor.from_pretrained(name, **settings)
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        self.forget()

    def _convert(self) -> None:
        """Convert the weights, once any adapters are on them."""
        if self.is_int8:
            int8.convert_tower(self.model)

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
