"""Datasets: one base class, and a thin class per benchmark."""

from mmvqa.datasets import transforms
from mmvqa.datasets.base import VideoQADataset
from mmvqa.datasets.benchmarks import MSRVTTQA, MSVDQA, TGIFQA, NExTGQA, NExTQA
from mmvqa.datasets.changing_priors import ChangingPriorsDataset
from mmvqa.datasets.custom import CustomDataset
from mmvqa.datasets.planted.dataset import PlantedDataset
from mmvqa.datasets.samplers import (
    ByVideoSampler,
    FewVideosBatchSampler,
    SimilarLengthBatchSampler,
    VideoBatchSampler,
)
from mmvqa.datasets.scene_shortcut import SceneShortcutDataset
from mmvqa.datasets.spliced import SplicedDataset

__all__ = [
    "MSRVTTQA",
    "MSVDQA",
    "TGIFQA",
    "ByVideoSampler",
    "ChangingPriorsDataset",
    "CustomDataset",
    "FewVideosBatchSampler",
    "NExTGQA",
    "NExTQA",
    "PlantedDataset",
    "SceneShortcutDataset",
    "SimilarLengthBatchSampler",
    "SplicedDataset",
    "VideoBatchSampler",
    "VideoQADataset",
    "transforms",
]
