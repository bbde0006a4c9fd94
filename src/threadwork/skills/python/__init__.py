"""Skills that are Python functions."""
