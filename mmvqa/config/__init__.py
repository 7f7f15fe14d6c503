"""Loading and completing a config, and what its splits are."""
