"""The checkpoint format, its vetting, and ``load_model``."""
