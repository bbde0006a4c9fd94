"""Where brokers meet the store: messages that start runs, and steps that publish."""
