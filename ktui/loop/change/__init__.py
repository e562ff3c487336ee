"""What a hypothesis has changed, which is all that a benchmark compares and a decision touches.

A hypothesis records its `start`. The `route` of the branch since then tells the user's own commits
from what arrived, and `effects` tell what other decisions did. The `replay` plays all but the
user's work over the start, and the `past` adds the older edits, to give each file's baseline.
`finding` then chooses the kernel's files, by what it is `running` and by its `neighbours`.
"""
