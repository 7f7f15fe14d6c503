"""Frames and their times."""
