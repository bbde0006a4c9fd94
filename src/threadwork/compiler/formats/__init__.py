"""One reader for each workflow format, and their JSON Schema."""
