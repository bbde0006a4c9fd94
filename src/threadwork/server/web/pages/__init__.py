"""The pages, by subject. Each module exports `handlers`."""
