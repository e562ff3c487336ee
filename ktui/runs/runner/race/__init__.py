"""Conducting a race of variants. Start at `conductor.py`."""
