"""Carries channels to outside chat platforms, and holds the connections to them."""
