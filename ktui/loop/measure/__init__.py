"""Step 3: starting the gate and the benchmark, and finding runs again."""
