"""Publishing, reading and managing workflows."""
