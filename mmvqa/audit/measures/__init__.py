"""From models' answers to the figures of ``audit.json``."""
