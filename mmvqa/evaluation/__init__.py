"""Scores for predictions. Importing this package does not import torch."""
