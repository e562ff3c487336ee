"""Step 4: keep, discard or shelve."""
