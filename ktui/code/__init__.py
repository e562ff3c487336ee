"""A kernel's machine code: reading it, tracing it to source lines, and comparing two versions."""
