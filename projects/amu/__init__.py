"""Importing this package registers the backbone ``mmvqa.AMU``."""

from projects.amu.backbone import AMU

__all__ = ["AMU"]
