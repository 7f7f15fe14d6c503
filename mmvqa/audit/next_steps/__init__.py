"""What to do about each flag and warning, as a command that runs as printed."""
