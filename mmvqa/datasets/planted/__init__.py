"""A generated benchmark whose evidence, and whose shortcut, are known."""
