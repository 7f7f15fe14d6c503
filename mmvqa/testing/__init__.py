"""The contract test, for your own backbones, methods and readers. Any test runner will do."""

from mmvqa.testing.checks import check_backbone, check_method, check_reader
from mmvqa.testing.tiny import tiny_batch, tiny_model

__all__ = ["check_backbone", "check_method", "check_reader", "tiny_batch", "tiny_model"]
