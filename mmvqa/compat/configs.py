"""Make ``_base_ = "package::path.py"`` work, for mmvqa and for the other toolboxes."""

from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import mmengine.config.config
from mmengine.config.utils import MODULE2PACKAGE


def _module_name(package: str) -> str:
    return next((module for module, name in MODULE2PACKAGE.items() if name == package), package)


def _is_installed(package: str) -> bool:
    return find_spec(_module_name(package)) is not None


def _get_installed_path(package: str) -> str:
    spec = find_spec(_module_name(package))
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"{package} is not installed")
    return str(Path(spec.origin).parent)


def replace_package_lookup(module: ModuleType) -> None:
    """Replace mmengine's look-ups, which need ``pkg_resources``; setuptools no longer has it."""
    vars(module).update(
        is_installed=_is_installed,
        get_installed_path=_get_installed_path,
        install_package=_get_installed_path,  # Raise for an absent package; do not run pip.
    )


def repair_config_lookup() -> None:
    """Add mmvqa to mmengine's fixed list of packages, and repair how it finds them."""
    MODULE2PACKAGE["mmvqa"] = "mmvqa"
    replace_package_lookup(mmengine.config.config)
