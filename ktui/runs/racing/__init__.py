"""What a race is asked to do, and its folder. `ktui.runs.runner.race` conducts it."""
