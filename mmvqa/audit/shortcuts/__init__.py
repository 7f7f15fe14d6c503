"""What gives answers away in the data itself."""
