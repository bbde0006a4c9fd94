"""The Python API, the configuration, and the wiring of one process."""
