"""Exports a run as evidence, and erases its values. `workspace/export_verifier.py` checks an export."""
