"""How a request from another system is verified and read. Each provider has a file, and none does I/O."""
