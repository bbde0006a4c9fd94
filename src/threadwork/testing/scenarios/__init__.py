"""Scenario files: reading them, playing them, and reporting."""
