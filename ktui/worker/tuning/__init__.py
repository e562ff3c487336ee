"""Kernels that tune themselves: steering Triton's tuner, and noticing those that cannot be."""
