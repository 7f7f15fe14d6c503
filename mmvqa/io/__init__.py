"""Annotation, video, feature and prediction files. Nothing here imports torch."""

from mmvqa.io.predictions import Prediction
from mmvqa.io.records import Record
from mmvqa.io.video.reading import read_frames

__all__ = ["Prediction", "Record", "read_frames"]
