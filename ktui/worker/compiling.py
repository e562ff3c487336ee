"""Whether `torch.compile` is at work in this process. Many packages only import it."""

import sys


def graphs_compiled() -> int:
    """Return how many graphs `torch.compile` has made so far."""
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", None)
    return counters["stats"]["unique_graphs"] if counters else 0
