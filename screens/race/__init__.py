"""The race of a kernel's variants: its form and its screen."""
