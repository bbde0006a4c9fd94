"""Sends the events of runs to outside receivers."""
