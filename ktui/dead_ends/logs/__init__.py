"""Readers of optimisation logs that were kept before ktui. Plain data comes out."""
