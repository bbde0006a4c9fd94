"""All that leaves for other systems: the calls of steps, the outbox, and the dead letters of both."""
