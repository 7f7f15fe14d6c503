"""Annotation, video, feature and prediction files. Nothing here imports torch."""
