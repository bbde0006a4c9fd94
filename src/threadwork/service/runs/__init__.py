"""Starting, reading and managing runs, and answering their tasks."""
