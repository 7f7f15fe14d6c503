"""Loading pretrained weights, and telling them apart."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from mmvqa.errors import UserError, listing


def weights_hash(module: nn.Module) -> str:
    """Return a hash of the parameters and floating-point buffers.

    It ignores their names and order, which change between releases of a library.
    """
    tensors = (value for value in module.state_dict().values() if value.is_floating_point())
    hashes = (hashlib.sha256(t.cpu().float().contiguous().numpy().data).digest() for t in tensors)
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()[:32]


@contextmanager
def hub_access(name: str) -> Iterator[Any]:
    """Yield the ``transformers`` module, and explain a failure to load ``name`` with it."""
    import transformers

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # load_hub_model checks what its report would say.
    # A download keeps its bar. Reading the weights takes a moment, and would draw one per rank.
    bar_hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    try:
        yield transformers
    except Exception as error:  # The hub's client raises many kinds.
        reason = str(error).strip().splitlines()[0] if str(error).strip() else repr(error)
        raise UserError(
            f"Cannot load the pretrained model {name!r}: {reason}\n"
            "Check the name and the connection to huggingface.co, or download the model elsewhere "
            "and give its folder as `name` in the config."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(bar_hook)


def load_hub_model(name: str) -> Any:
    """Return a Hugging Face model in float32, with no weight left at its random start."""
    with hub_access(name) as transformers:
        model, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    missing = sorted(report["missing_keys"])
    if any(key.startswith("pooler.") for key in missing):  # Classifiers are often saved without.
        model.pooler = None
    if missing := [key for key in missing if not key.startswith("pooler.")]:
        raise UserError(
            f"The pretrained model {name!r} lacks these weights:\n{listing(missing, 8)}"
        )
    return model
