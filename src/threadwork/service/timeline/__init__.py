"""Channels and their events: posting, querying and following them."""
