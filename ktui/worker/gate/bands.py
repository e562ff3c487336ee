"""Guard bands: memory on both sides of a tensor, which a kernel has no reason to write.

A banded tensor has a storage of its usual size, cut from the middle of a larger one. So its offset,
strides and alignment are as they would be, and Triton compiles the same code for it.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import FrameType

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.worker.blame import at_line
from ktui.worker.gate.allocations import allocating_with, bytes_of, new_storage
from ktui.worker.gate.poison import POISON, poisoned
from ktui.worker.namespace import Namespace
from ktui.worker.tensors import Inputs, address_of, cloned, refilled

# Powers of two, and so multiples of any alignment that an allocator gives.
_NARROWEST, _WIDEST = 64 << 10, 1 << 20
# Blocks are held until their bands are read. Past this many, those no longer in use are let go.
_MOST_BLOCKS, _MOST_BYTES = 256, 256 << 20

# No one filling shows every stray write. Scaling a NaN or adding to a huge value changes nothing,
# so the first call has modest numbers. Later ones have NaN, which a stray read passes on.
# Inputs differ from the rest, lest a kernel that copies too far write just what was there.
_MODEST_INPUT, _MODEST_OWN, _NAN = 0x3C, 0x3B, 0xFF


@dataclass
class _Block:
    """A tensor's memory between its bands. `place` is the line of the kernel that allocated it."""

    whole: Tensor
    band_bytes: int
    inner: StorageWeakRef
    filling: int
    like: Tensor | None = None
    place: tuple[str, int] | None = None
    case: str | None = None

    @property
    def size(self) -> int:
        return self.whole.numel() - 2 * self.band_bytes

    @property
    def address(self) -> int:
        return self.whole.data_ptr() + self.band_bytes

    @property
    def bands(self) -> Tensor:
        """Both, as two rows."""
        return self.whole.as_strided((2, self.band_bytes), (self.band_bytes + self.size, 1))

    def fill_bands(self, filling: int) -> None:
        self.filling = filling
        self.bands.fill_(filling)

    def stray_bytes(self) -> tuple[int, int]:
        """Return the first and the last byte that has changed, counted from the tensor's start."""
        changed = (self.bands != self.filling).flatten().nonzero().flatten()
        first, last = (
            place - self.band_bytes
            if place < self.band_bytes
            else place - self.band_bytes + self.size
            for place in changed[[0, -1]].tolist()
        )
        return first, last


class Bands:
    """The bands around one side's inputs, and around all that it allocates while it is watched."""

    def __init__(self, namespace: Namespace, around_allocations: bool) -> None:
        """Without `around_allocations`, only inputs get bands. A banded tensor cannot grow."""
        self.case: str | None = None
        self._namespace = namespace
        self._around_allocations = around_allocations
        self._blocks: list[_Block] = []
        self._damaged: list[_Block] = []
        self._new_blocks = self._new_bytes = 0
        self._poisons = False

    def copy_of(self, values: Inputs, buffers: Inputs | None = None) -> Inputs:
        """Return the values with bands around them, in `buffers` if those fit."""
        return refilled(buffers, values, self._copy) if buffers else cloned(values, self._copy)

    def _copy(self, storage: torch.UntypedStorage) -> torch.UntypedStorage:
        if not storage.nbytes() or storage.device.type == "meta":
            return new_storage(storage.nbytes(), storage.device)
        block, copy = self._banded(storage.nbytes(), storage.device)
        block.fill_bands(_NAN)
        copy.copy_(storage)
        return copy

    @contextmanager
    def watching(self, inputs: Mapping[str, Tensor], poisons: bool) -> Iterator[None]:
        """Put bands around what the block allocates. With `poisons`, poison that memory too."""
        self._poisons = poisons
        floats = {address_of(each) for each in inputs.values() if each.is_floating_point()}
        for block in self._blocks:
            if block.like is None:
                # An index that is read from a band should lead no further than the next band.
                modest = _MODEST_INPUT if block.address in floats else 0
                block.fill_bands(_NAN if poisons else modest)
        unbanded = poisoned if poisons else None
        with allocating_with(self._allocate if self._around_allocations else unbanded):
            yield

    def _allocate(self, like: Tensor, where: torch.device) -> torch.UntypedStorage:
        if self._new_blocks > _MOST_BLOCKS or self._new_bytes > _MOST_BYTES:
            with allocating_with(None):
                self._sweep(only_unused=True)
        block, storage = self._banded(like.untyped_storage().nbytes(), where)
        block.like, block.place, block.case = like, self._caller(), self.case
        if self._poisons:
            block.whole.fill_(POISON)
        else:
            block.fill_bands(_MODEST_OWN)
        return storage

    def _banded(self, size: int, where: torch.device) -> tuple[_Block, torch.UntypedStorage]:
        band_bytes = min(max(1 << size.bit_length(), _NARROWEST), _WIDEST)
        whole = new_storage(size + 2 * band_bytes, where)
        inner = whole[band_bytes : band_bytes + size]
        block = _Block(bytes_of(whole), band_bytes, StorageWeakRef(inner), POISON)  # type: ignore[no-untyped-call]
        self._blocks.append(block)
        self._new_blocks += 1
        self._new_bytes += size
        return block, inner

    def _caller(self) -> tuple[str, int] | None:
        frame: FrameType | None = sys._getframe()
        while frame and not self._namespace.has_loaded(frame.f_code.co_filename):
            frame = frame.f_back
        return (frame.f_code.co_filename, frame.f_lineno) if frame else None

    def _sweep(self, only_unused: bool = False) -> None:
        """Read the bands, and let go of the blocks that are damaged or no longer in use."""
        kept = []
        for block in self._blocks:
            is_used = not block.inner.expired()  # type: ignore[no-untyped-call]
            if is_used and only_unused:
                kept.append(block)
            elif (block.bands != block.filling).any():
                self._damaged.append(block)
            elif is_used:
                kept.append(block)
        self._blocks = kept
        self._new_blocks = self._new_bytes = 0

    def release(self) -> None:
        """Let go of the blocks that are no longer in use, without reading their bands."""
        self._blocks = [each for each in self._blocks if not each.inner.expired()]  # type: ignore[no-untyped-call]

    def kept_bytes(self, cases: set[str]) -> int:
        """Return how much the side still holds of what it allocated on import or in these cases."""
        self.release()
        own = (block for block in self._blocks if block.like is not None)
        return sum(block.size for block in own if block.case is None or block.case in cases)

    def require_intact(self, names: Mapping[str, Tensor]) -> None:
        """Refuse a side that has written on a band. `names` are of the tensors that have one."""
        self._sweep()
        damaged, self._damaged = self._damaged, []
        if damaged:
            raise Invalid(self._problem(damaged[0], names))

    def _problem(self, block: _Block, names: Mapping[str, Tensor]) -> Problem:
        named = [(name, each) for name, each in names.items() if address_of(each) == block.address]
        if named:
            name, tensor = named[0]
            start = int(tensor.storage_offset()) * tensor.element_size()
        elif block.like is not None:
            name, tensor, start = tr("a tensor of its own"), block.like, 0
        else:
            name, tensor, start = tr("an earlier input"), block.whole[: block.size], 0
        first, last = block.stray_bytes()
        problem = out_of_bounds(name, tensor, first - start, last - start)
        if block.place is None:
            return replace(problem, file=self._namespace.program.file)
        problem = problem.adding(tr("This line allocates it."))
        return at_line(problem, self._namespace, *block.place)


def out_of_bounds(name: str, tensor: Tensor, first_byte: int, last_byte: int) -> Problem:
    """Return the problem of writes between these bytes, counted from the tensor's first element."""
    first, last = (place // tensor.element_size() for place in (first_byte, last_byte))
    message = tr(
        "the kernel wrote outside {name}, at offset {offset}. That tensor is {dtype} {shape}, "
        "and its elements lie from offset 0 to {end}.",
        name=name,
        offset=first if first == last else tr("{first} to {last}", first=first, last=last),
        dtype=str(tensor.dtype).removeprefix("torch."),
        shape=list(tensor.shape),
        end=extent_of(tensor) - 1,
    )
    return Problem(Fault.OUT_OF_BOUNDS, message)


def extent_of(tensor: Tensor) -> int:
    """Return how many elements lie between a tensor's first and its last, both included."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
