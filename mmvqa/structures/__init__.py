"""The containers that datasets, models and metrics pass to each other."""

from mmvqa.structures.batch import Masked, VQABatch
from mmvqa.structures.sample import VQADataSample
from mmvqa.structures.vocabulary import AnswerVocabulary

__all__ = ["AnswerVocabulary", "Masked", "VQABatch", "VQADataSample"]
