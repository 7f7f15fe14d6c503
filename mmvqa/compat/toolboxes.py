"""Make MMAction2's and mmpretrain's models importable, and MMAction2's transforms work."""

import sys
import warnings
from importlib import import_module
from importlib.abc import MetaPathFinder
from types import ModuleType

import numpy as np

from mmvqa.compat.configs import replace_package_lookup
from mmvqa.compat.optimizers import defer_adafactor
from mmvqa.errors import UserError

_TRANSFORMS = "mmaction.datasets.transforms"


def _add_missing_drn() -> None:
    """The wheel of MMAction2 imports ``localizers.drn`` but does not hold it."""
    name = "mmaction.models.localizers.drn"
    placeholder = ModuleType(f"{name}.drn")
    vars(placeholder)["DRN"] = None
    sys.modules.setdefault(name, ModuleType(name))
    sys.modules.setdefault(placeholder.__name__, placeholder)


def _turn_hue(frame: np.ndarray, factor: float) -> np.ndarray:
    import cv2

    wide = cv2.cvtColor(frame.clip(0, 255).astype(np.uint8), cv2.COLOR_RGB2HSV).astype(np.int16)
    wide[..., 0] += int(factor * 255)  # MMAction2's scale, on OpenCV's circle of 180 steps.
    wide[..., 0] %= 180
    return cv2.cvtColor(wide.astype(np.uint8), cv2.COLOR_HSV2RGB).astype(np.float32)


def _repair_color_jitter() -> None:
    """It adds a negative number to bytes, which NumPy 2 refuses."""
    import_module(f"{_TRANSFORMS}.processing").ColorJitter.adjust_hue = staticmethod(_turn_hue)


class _RepairOnImport(MetaPathFinder):
    """Finds nothing. It repairs a toolbox just before it is needed, as importing one is slow."""

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname in ("mmaction.models", "mmpretrain.models", "mmpretrain.datasets"):
            # Their multimodal code needs undeclared packages and an older transformers.
            package = fullname.partition(".")[0]
            vars(import_module(f"{package}.utils.dependency"))["WITH_MULTIMODAL"] = False
        if fullname == "mmaction.models":
            _add_missing_drn()
        if fullname == "mmcv.cnn.bricks.transformer":  # It asks for the full mmcv, for detectors.
            warnings.filterwarnings("ignore", "Fail to import ``MultiScaleDeformableAttention")
        if fullname == "mmaction.models.backbones.swin":  # It leaves `indexing` to its default.
            warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")
        if fullname == f"{_TRANSFORMS}.wrappers":  # The last module that its package imports.
            _repair_color_jitter()


def require_opencv() -> None:
    """Import OpenCV, as every toolbox will, and explain the usual failure."""
    try:
        import_module("cv2")
    except ImportError as error:
        raise UserError(
            f"OpenCV, which OpenMMLab needs, cannot be imported: {error}\n"
            "Its wheels link libGL and glib. On Debian and Ubuntu: "
            "apt-get install libgl1 libglib2.0-0"
        ) from error


def repair_toolboxes() -> None:
    require_opencv()
    defer_adafactor()
    replace_package_lookup(import_module("mmengine.hub.hub"))
    sys.meta_path.insert(0, _RepairOnImport())
    if _TRANSFORMS in sys.modules:
        _repair_color_jitter()
