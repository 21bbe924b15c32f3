"""Word models: their file, and their training."""
