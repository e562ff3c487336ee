"""The worker's part in a race of variants. Start at `lineup.py`."""
