"""What one member can do and see, whichever way they came in. `Session` is the entry."""
