"""The runner, which is one run's own process: gate, timing, then a profile."""
