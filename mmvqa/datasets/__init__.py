"""Datasets: one base class, and a thin class per benchmark."""

from mmvqa.datasets import transforms
from mmvqa.datasets.base import VideoQADataset
from mmvqa.datasets.benchmarks import MSRVTTQA, MSVDQA
from mmvqa.datasets.planted import PlantedDataset
from mmvqa.datasets.samplers import SimilarLengthBatchSampler
from mmvqa.datasets.spliced import SplicedDataset

__all__ = [
    "MSRVTTQA",
    "MSVDQA",
    "PlantedDataset",
    "SimilarLengthBatchSampler",
    "SplicedDataset",
    "VideoQADataset",
    "transforms",
]
