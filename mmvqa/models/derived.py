"""Parts of a model whose settings come from the training data."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from torch import Tensor, nn

from mmvqa.io.records import Record


class DerivedModule(nn.Module):
    """A module with arguments that ``prepare_config`` fills in, such as a vocabulary.

    Attributes:
        derived: The names of those arguments. At test time they come from the checkpoint.
    """

    derived: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def derive(cls, records: Sequence[Record], settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the derived arguments, given the training records and the module's config."""
        return {}

    def inherit(self, weights: dict[str, Tensor], settings: Mapping[str, Any]) -> dict[str, Tensor]:
        """Adapt the weights of a module that was fitted to other data, and had ``settings``."""
        return weights


def carry_rows(fresh: Tensor, old: Tensor, old_rows: Sequence[int | None]) -> Tensor:
    """Return ``fresh`` with row ``i`` replaced by ``old[old_rows[i]]``, where that is not None."""
    if fresh.shape[1:] != old.shape[1:]:
        return old  # Another width, not another vocabulary: strict loading will report it.
    rows = fresh.detach().cpu().clone()
    kept = [new for new, row in enumerate(old_rows) if row is not None]
    rows[kept] = old[[row for row in old_rows if row is not None]]
    return rows


def require_derived(value: Any, owner: object, name: str) -> Any:
    """Return ``value``, or explain why it is missing."""
    if value is None:
        raise ValueError(
            f"{type(owner).__name__} has no `{name}`. Pass the config through "
            "mmvqa.apis.prepare_config, or `mmvqa prepare CONFIG --out FILE`, which fills it in."
        )
    return value
