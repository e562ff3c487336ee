"""The catalogue of optimisation techniques.

The entries are the TOML files in `catalogue/`, and `technique` has the types they are read into.
"""
