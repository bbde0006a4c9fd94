"""The grammar of expressions: their tree, and how it is read."""
