"""Step 1: the runs and profiles that a hypothesis can rest on."""
