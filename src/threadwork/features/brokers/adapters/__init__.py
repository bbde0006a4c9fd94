"""Message brokers, one module each. Such a module imports its client, so it is loaded only to connect."""
