"""Commands that answer, cancel and retry runs."""
