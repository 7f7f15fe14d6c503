"""Strict loading of weights that another project has named."""

import re
from collections.abc import Iterable, Mapping

import torch
from mmengine.logging import print_log
from torch import Tensor

from mmvqa.errors import UserError
from mmvqa.messages import listing

Weights = dict[str, Tensor]


def _rename(key: str, names: Mapping[str, str]) -> str | None:
    for theirs, ours in names.items():
        if found := re.match(re.escape(theirs).replace(r"\#", r"(\d+)"), key):
            return ours.replace("#", "".join(found.groups())) + key[found.end() :]
    return None


def renamed(
    saved: Weights, names: Mapping[str, str], parameters: Weights
) -> tuple[Weights, list[str]]:
    """Return the saved weights that ``parameters`` has, under our names, and the other keys.

    ``names`` says how each of their names starts, and how ours does. ``#`` is a block's number.
    """
    ours = {key: _rename(key, names) for key, value in saved.items() if value.is_floating_point()}
    weights = {
        name: saved[key] for key, name in ours.items() if name is not None and name in parameters
    }
    return weights, [key for key, name in ours.items() if name not in parameters]


def join_projections(saved: Weights, parts: tuple[str, str, str]) -> None:
    """Stack each attention's query, key and value layers, of these names, into one ``qkv``."""
    for key in [key for key in saved if f".{parts[0]}." in key]:
        keys = [key.replace(f".{parts[0]}.", f".{part}.") for part in parts]
        if all(name in saved and saved[name].shape == saved[key].shape for name in keys):
            saved[key.replace(f".{parts[0]}.", ".qkv.")] = torch.cat([*map(saved.pop, keys)])


def first_rows(fresh: Tensor, rows: Tensor) -> Tensor:
    """Return ``fresh`` with as many of its first rows replaced as there are ``rows``."""
    if fresh.shape[1:] != rows.shape[1:]:
        return rows  # The check of shapes will report it.
    return torch.cat([rows.to(fresh), fresh[len(rows) :]])[: len(fresh)]


def _parts(keys: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(re.sub(r"\.(weight|bias)$", "", key) for key in keys)) or "none"


@torch.no_grad()
def load_strictly(
    parameters: Weights,
    weights: Weights,
    unused: list[str],
    *,
    source: str,
    trunk: str,
    advice: str,
    may_lack: tuple[str, ...] = (),
) -> None:
    """Copy in every one of the ``weights``, or none, and log what was left out.

    Args:
        parameters: The tensors to fill.
        weights: Their values, under the same names.
        unused: The source's other keys.
        source: Where they came from.
        trunk: A pattern for those of its keys whose loss would change what the rest computes.
        advice: What the source must be.
        may_lack: How the names of the parameters that may stay new start.
    """
    new = [name for name in parameters if name not in weights and name.startswith(may_lack)]
    faults = [
        f"{name}: {list(weights[name].shape)} there, {list(value.shape)} here"
        for name, value in parameters.items()
        if name in weights and weights[name].shape != value.shape
    ]
    faults += [
        f"{name}: missing there" for name in parameters if name not in weights and name not in new
    ]
    faults += [f"{key}: has no place here" for key in unused if re.match(trunk, key)]
    if faults:
        raise UserError(
            f"The pretrained weights {source} do not fit the backbone:\n{listing(faults, 8)}\n"
            f"They must be {advice}, of the sizes that model.backbone sets."
        )
    for name, value in weights.items():
        parameters[name].copy_(value)
    print_log(f"Loaded {source}. Left out: {_parts(unused)}. New: {_parts(new)}.", "current")
