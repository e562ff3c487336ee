"""Step 2: opening a hypothesis."""
