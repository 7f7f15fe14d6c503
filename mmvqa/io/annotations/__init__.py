"""Reading annotation files into records, and splitting them."""

from mmvqa.io.annotations.reader import read_annotations
from mmvqa.io.annotations.split import split_by_video

__all__ = ["read_annotations", "split_by_video"]
