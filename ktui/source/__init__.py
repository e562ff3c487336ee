"""Reading kernel source without running it: its anatomy, its mistakes, and what an edit does."""
