"""The one parser: from a raw reply to an answer, for live models and for other tools' logs."""
