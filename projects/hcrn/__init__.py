"""Importing this package registers the backbone ``mmvqa.HCRN``."""

from projects.hcrn.backbone import HCRN

__all__ = ["HCRN"]
