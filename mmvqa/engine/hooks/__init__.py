"""The hooks of training and testing."""
