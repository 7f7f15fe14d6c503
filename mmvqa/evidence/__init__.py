"""Choosing the moments that a text is about, from timed vectors. It needs no model and no torch."""

IMAGE_MODEL = "google/siglip-base-patch16-224"
