"""Reading annotation files into records, and splitting them."""

from mmvqa.io.annotations.benchmark import Benchmark
from mmvqa.io.annotations.catalog import register_benchmark
from mmvqa.io.annotations.layouts import Layout
from mmvqa.io.annotations.reader import read_annotations
from mmvqa.io.annotations.split import split_by_video

__all__ = ["Benchmark", "Layout", "read_annotations", "register_benchmark", "split_by_video"]
