"""A run as one file of evidence: its format, how it is made, and how it is verified."""
