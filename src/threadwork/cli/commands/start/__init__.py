"""The five commands that a newcomer needs."""
