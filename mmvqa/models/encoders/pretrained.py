"""Loading pretrained weights, and telling them apart."""

import hashlib
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import torch
from safetensors.torch import load_file
from torch import nn
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from mmvqa.errors import UserError
from mmvqa.messages import listing

_HUB_SECONDS = 20
_LOADED = (".json", ".txt", ".model", ".safetensors")
_URL = ("http://", "https://")
_SUFFIXES = (".pth", ".pt", ".ckpt", ".safetensors")


def weights_hash(module: nn.Module) -> str:
    """Return a hash of the parameters and floating-point buffers.

    It ignores their names and order, which change between releases of a library.
    """
    tensors = (value for value in module.state_dict().values() if value.is_floating_point())
    hashes = (hashlib.sha256(t.cpu().float().contiguous().numpy().data).digest() for t in tensors)
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()[:32]


@cache
def _hub_answers(name: str) -> Any:
    """Return what the hub says of a model, or else whether it answers at all.

    Ask once. Without a connection, the client retries every file for minutes, even if cached.
    """
    from huggingface_hub import errors, model_info

    try:
        return model_info(name, timeout=_HUB_SECONDS)
    except errors.HfHubHTTPError as error:  # A refusal is an answer, which loading will explain.
        return error.response.status_code < 500 and error.response.status_code != 429
    except Exception as error:
        return isinstance(error, errors.HFValidationError)


def _is_downloaded(name: str, revision: str | None, latest: Any) -> bool:
    """Say whether a revision is the latest, and the cache has all that loading could want of it."""
    from huggingface_hub import try_to_load_from_cache

    files = {file.rfilename for file in getattr(latest, "siblings", None) or ()}
    wanted = {f for f in files if f.endswith(".jinja") or ("/" not in f and f.endswith(_LOADED))}
    wanted -= {"vocab.json", "merges.txt"} if "tokenizer.json" in files else set()
    found = (try_to_load_from_cache(name, file, revision=revision) for file in wanted)
    return any(file.endswith(".safetensors") for file in wanted) and all(
        isinstance(path, str) and latest.sha in Path(path).parts for path in found
    )


@contextmanager
def hub_access(name: str, revision: str | None = None) -> Iterator[Any]:
    """Yield the ``transformers`` module, and explain a failure to load ``name`` with it.

    Left to itself, it would ask the hub about each file of a downloaded model, for seconds.
    """
    import transformers
    from huggingface_hub import constants, errors

    offline = constants.HF_HUB_OFFLINE
    if not (offline or Path(name).is_dir()):
        answer = _hub_answers(name)
        constants.HF_HUB_OFFLINE = not answer or _is_downloaded(name, revision, answer)
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # load_hub_model checks what its report would say.
    # A download keeps its bar. Reading the weights takes a moment, and would draw one per rank.
    bar_hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    try:
        yield transformers
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # The hub's client raises many kinds.
        reason = str(error).strip().splitlines()[0] if str(error).strip() else repr(error)
        advice = (
            "Check the name and the connection to huggingface.co. Or fetch it elsewhere with "
            f"`hf download {name} --local-dir FOLDER`, and give its folder in place of its name."
        )
        if "trust_remote_code" in str(error):
            reason, advice = "it needs code of its own.", "mmvqa never runs a model's own code."
        elif isinstance(error.__cause__ or error, errors.GatedRepoError):
            reason = "it is gated."
            advice = (
                f"Accept its terms at https://huggingface.co/{name}, and then run `hf auth login` "
                "or set HF_TOKEN."
            )
        elif Path(name).is_dir():
            advice = "The folder must hold the model and its processor, as transformers saves them."
        raise UserError(f"Cannot load the pretrained model {name!r}: {reason}\n{advice}") from error
    finally:
        constants.HF_HUB_OFFLINE = offline
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.set_tqdm_hook(bar_hook)


def load_hub_model(
    name: str, loader: str = "AutoModel", dtype: torch.dtype = torch.float32, **changes: Any
) -> Any:
    """Return a Hugging Face model, with no weight left at its random start.

    ``loader`` names transformers' class, and ``changes`` go to its ``from_pretrained``.
    """
    with hub_access(name, changes.get("revision")) as transformers:
        model, report = getattr(transformers, loader).from_pretrained(
            name, dtype=dtype, output_loading_info=True, trust_remote_code=False, **changes
        )
    missing = sorted(report["missing_keys"])
    if any(key.startswith("pooler.") for key in missing):  # Classifiers are often saved without.
        model.pooler = None
    if missing := [key for key in missing if not key.startswith("pooler.")]:
        raise UserError(
            f"The pretrained model {name!r} lacks these weights:\n{listing(missing, 8)}"
        )
    return model


class _Ignored:
    """Stands in for any class or function that a foreign checkpoint names, and does nothing."""

    def __new__(cls, *args: Any) -> Any:
        return OrderedDict()


def is_weights_file(source: str) -> bool:
    """Tell a file or a URL from a Hugging Face model's name or folder."""
    return source.startswith(_URL) or source.endswith(_SUFFIXES) or Path(source).is_file()


def read_weights(source: str) -> dict[str, torch.Tensor]:
    """Return the tensors in another project's checkpoint, a file or a URL. No code in it is run."""
    try:
        path = Path(source).expanduser()
        if source.startswith(_URL):
            import pooch

            folder, name = (
                Path(torch.hub.get_dir(), "checkpoints"),
                Path(urlparse(source).path).name,
            )
            path = Path(pooch.retrieve(source, None, name, folder, progressbar=True))
        if path.suffix == ".safetensors":
            return load_file(path)
        # Trainers save objects of their own beside the weights. The older file format has no list.
        named = get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        with safe_globals([(_Ignored, name) for name in named]):
            saved = torch.load(path, map_location="cpu", weights_only=True)
        return {k: v for k, v in saved.get("state_dict", saved).items() if torch.is_tensor(v)}
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{source} cannot be read without running code from it, or is no checkpoint. If you "
            "trust it, save its state_dict alone to a new file."
        ) from error
    except Exception as error:  # A download or a damaged file can raise anything.
        raise UserError(
            f"Cannot load the weights {source}: {error}\n"
            "Check the address and the connection, or download the file elsewhere and give its "
            "path in the config."
        ) from error
