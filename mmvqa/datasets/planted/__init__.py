"""A generated benchmark whose evidence, and whose shortcut, are known."""

from mmvqa.datasets.planted.dataset import PlantedDataset

__all__ = ["PlantedDataset"]
