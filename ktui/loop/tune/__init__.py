"""Tuning: starting a race of variants, and taking its winner into the loop."""
