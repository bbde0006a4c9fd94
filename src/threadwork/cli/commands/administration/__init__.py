"""Commands that maintain the data."""
