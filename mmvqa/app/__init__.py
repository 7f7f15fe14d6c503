"""The web page and the HTTP service, which are one FastAPI app."""
