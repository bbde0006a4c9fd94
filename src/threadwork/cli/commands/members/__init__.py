"""Commands that manage members and access."""
