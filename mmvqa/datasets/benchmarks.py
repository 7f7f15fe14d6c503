"""The published benchmarks, laid out as they are downloaded."""

from mmvqa.datasets.base import VideoQADataset
from mmvqa.registry import DATASETS


@DATASETS.register_module()
class MSVDQA(VideoQADataset):
    """MSVD-QA (Xu et al., 2017). ``youtube_mapping.txt`` names each video's file."""

    split_file = "{split}_qa.json"


@DATASETS.register_module()
class MSRVTTQA(VideoQADataset):
    """MSRVTT-QA (Xu et al., 2017). Video 6513 is ``video6513.mp4``."""

    split_file = "{split}_qa.json"
