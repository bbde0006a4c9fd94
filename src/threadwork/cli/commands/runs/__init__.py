"""Commands that follow runs."""
