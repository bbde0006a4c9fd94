"""Runs: their journals, their cache, and how they start, end and are retried."""
