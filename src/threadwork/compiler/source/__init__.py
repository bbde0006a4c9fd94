"""Reads a file's text into a tree with places."""
