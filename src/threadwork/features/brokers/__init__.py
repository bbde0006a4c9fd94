"""Message brokers: messages that start runs, and steps that publish."""

TABLES = {"queues": f"{__name__}.adapters.settings:KINDS"}
