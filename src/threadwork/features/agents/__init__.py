"""Agents as members: those that a skill backs, and the leases of those that take their tasks themselves."""
