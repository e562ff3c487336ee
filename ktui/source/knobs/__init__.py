"""Finding the values that a race can vary in source, and editing them as text."""
