"""Files that ktui keeps: atomic, locked and versioned, and its caches."""
