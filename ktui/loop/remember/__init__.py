"""Step 5: what the memory file holds besides decisions, and keeping it trustworthy."""
