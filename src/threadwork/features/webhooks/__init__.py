"""Webhook triggers: their addresses and secrets, and the way from a request to a run."""
