"""Steps of a data pipeline. Each reads and adds keys of one dict, as in MMAction2.

The dict starts with the ``record`` and its video's ``filename``. The steps that read a video
remember it for the next question, so a caller whose files may change adds their ``stamp``.
"""

from mmvqa.datasets.transforms.features import KeepTrueSpans, LoadFeatures, SampleFeatures
from mmvqa.datasets.transforms.frames import DecodeFrames, SampleClips, SampleFrames, SearchFrames
from mmvqa.datasets.transforms.geometry import CropFrames, FlipFrames, ResizeFrames
from mmvqa.datasets.transforms.packing import PackVQAInputs
from mmvqa.datasets.transforms.patches import Patchify
from mmvqa.datasets.transforms.subtitles import LoadSpeech, LoadSubtitles

__all__ = [
    "CropFrames",
    "DecodeFrames",
    "FlipFrames",
    "KeepTrueSpans",
    "LoadFeatures",
    "LoadSpeech",
    "LoadSubtitles",
    "PackVQAInputs",
    "Patchify",
    "ResizeFrames",
    "SampleClips",
    "SampleFeatures",
    "SampleFrames",
    "SearchFrames",
]
