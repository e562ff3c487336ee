"""The dead-end warning: ideas that were dropped, and whether a new one repeats them."""
