"""Finding the repairs that help a model."""
