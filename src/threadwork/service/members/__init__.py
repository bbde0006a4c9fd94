"""Members, groups, tokens and the admin log."""
