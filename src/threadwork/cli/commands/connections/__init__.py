"""Commands that connect other systems."""
