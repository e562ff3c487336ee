"""The catalogue of optimisation techniques."""
