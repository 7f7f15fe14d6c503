"""Datasets: one base class, and a thin class per benchmark."""

from mmvqa.datasets import transforms
from mmvqa.datasets.base import VideoQADataset
from mmvqa.datasets.benchmarks import MSRVTTQA, MSVDQA
from mmvqa.datasets.samplers import SimilarLengthBatchSampler

__all__ = ["MSRVTTQA", "MSVDQA", "SimilarLengthBatchSampler", "VideoQADataset", "transforms"]
