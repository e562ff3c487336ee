"""What a hypothesis has changed, which is all that a benchmark compares and a decision touches.

A hypothesis records its `start`. The `route` of the branch since then tells the user's own commits
from what arrived, and `effects` tell what other decisions did. The `past` plays all but the user's
work over the start, to give each file as it would be without that work. `finding` then chooses the
files that are the kernel's.
"""
