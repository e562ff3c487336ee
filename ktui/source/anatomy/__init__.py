"""Reading a kernel's source without running it: its structure, and the techniques in it."""
