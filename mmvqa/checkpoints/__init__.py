"""The checkpoint format, its validation, and ``load_model``."""
