"""Noticing results that two calls return in the same memory."""

from collections.abc import Mapping

from torch import Tensor

from ktui.worker.tensors import Inputs, address_of, bytes_in, tensors_in

MOST_BYTES_HELD = 1 << 30
"""One call's tensors are held through the next only up to this size."""


class Reuse:
    """Holds each call's results through the next, so that no allocator can hand them out again."""

    def __init__(self) -> None:
        self.held: dict[str, Tensor] = {}
        self.shared: dict[str, None] = {}
        """The names of the results that have come in the same memory all the same."""

    def note(self, results: Mapping[str, object], buffers: Inputs) -> None:
        """Compare a call's results with the last call's. Those in the inputs do not count."""
        tensors = {name: each for name, each in results.items() if isinstance(each, Tensor)}
        not_own = {0, *map(address_of, tensors_in(buffers))}
        for name, tensor in tensors.items():
            earlier = self.held.get(name)
            if earlier is None or not tensor.numel():
                continue
            is_own = address_of(tensor) not in not_own and address_of(earlier) not in not_own
            if is_own and tensor.data_ptr() == earlier.data_ptr():
                self.shared[name] = None
        self.forget()
        if bytes_in(tensors) <= MOST_BYTES_HELD:
            self.held = {name: each.detach() for name, each in tensors.items()}

    def forget(self) -> None:
        """Free the last call's results."""
        self.held = {}
