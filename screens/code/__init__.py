"""The screens of a kernel's code, and of what an edit did to it."""
