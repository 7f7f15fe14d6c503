"""Video question answering that resists shortcuts. Importing this module does not import torch."""

from mmvqa.compat.configs import repair_config_lookup

__version__ = "0.1.0"
__all__ = ["__version__"]

repair_config_lookup()
