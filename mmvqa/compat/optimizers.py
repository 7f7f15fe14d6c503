"""Keep mmengine from importing transformers' trainer, and peft with it, for one optimizer."""

import sys
from importlib import import_module
from typing import Any

_BUILDER = "mmengine.optim.optimizer.builder"


def _adafactor(params: Any, **settings: Any) -> Any:
    return import_module("transformers").Adafactor(params, **settings)


def defer_adafactor() -> None:
    """Register ``Adafactor`` so that it is imported by the config that names it."""
    if _BUILDER in sys.modules or "transformers" in sys.modules:
        return
    modules: dict[str, Any] = sys.modules
    modules["transformers"] = None  # Importing it now fails, which mmengine allows for.
    try:
        builder = import_module(_BUILDER)
    finally:
        del modules["transformers"]
    builder.OPTIMIZERS.register_module("Adafactor", module=_adafactor)
