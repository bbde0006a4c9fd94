"""Proofs and warnings about a whole graph."""
