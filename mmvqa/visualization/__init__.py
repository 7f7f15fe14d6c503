"""Pictures of evidence, and plots of results."""
