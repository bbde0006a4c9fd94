"""Optional parts, one to a folder. None imports another, and only `app/wiring.py` imports them."""
