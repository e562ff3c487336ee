"""Finding mistakes in Triton source, without running it."""
