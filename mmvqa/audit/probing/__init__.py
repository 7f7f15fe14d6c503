"""Asking models the questions, as they are and with their inputs changed."""
