"""Starting programs safely, for the kinds of skill that do."""
