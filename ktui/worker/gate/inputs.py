"""What a call may have done to its inputs, and to the memory around those that are views."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from torch import Tensor

from ktui.model.gate import Invalid
from ktui.worker.gate.bands import extent_of, out_of_bounds
from ktui.worker.tensors import (
    Inputs,
    address_of,
    chunks,
    identical,
    named_tensors,
    storage_bytes,
)


def overwritten_inputs(values: Inputs, buffers: Inputs, writable: Collection[str]) -> list[str]:
    """Name the changed tensors of `buffers`, but for the `writable`. Refuse a write beside one."""
    before, after = named_tensors(values, "args"), named_tensors(buffers, "args")
    sharing: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in before.items():
        sharing[address_of(tensor) or id(tensor)][name] = tensor
    changed = []
    for views in sharing.values():
        _require_surroundings_kept(views, after, writable)
        written = [after[name] for name in views if name in writable and name in after]
        for name, tensor in views.items():
            if name not in writable and not _is_kept(tensor, after.get(name), written):
                changed.append(name)
    return changed


def _is_kept(before: Tensor, after: Tensor | None, written: list[Tensor]) -> bool:
    """Where no output shares an input's memory, the padding between its rows counts too."""
    if after is None:
        return False
    if not address_of(before):
        return identical(before, after)
    if any(after.data_ptr() == each.data_ptr() for each in written):
        return True
    if written:
        return identical(before, after)
    return before.shape == after.shape and identical(storage_bytes(before), storage_bytes(after))


def _require_surroundings_kept(
    views: Mapping[str, Tensor], after: Mapping[str, Tensor], writable: Collection[str]
) -> None:
    """Refuse a write to the part of a storage that belongs to none of its `views`."""
    name, first = next(iter(views.items()))
    if not address_of(first) or name not in after:
        return
    old, new = storage_bytes(first), storage_bytes(after[name])
    is_whole = any(view.is_contiguous() and view.nbytes == len(old) for view in views.values())
    if is_whole or len(old) != len(new):
        return
    changed = old != new
    for each, view in views.items():
        _bytes_in(changed, view, with_gaps=each not in writable).fill_(False)
    offset = 0
    for (piece,) in chunks(changed):
        if piece.any():
            low, high = (offset + piece.nonzero().flatten()[[0, -1]]).tolist()
            name = min(views, key=lambda each: _distance(views[each], low))
            start = _start(views[name])
            raise Invalid(out_of_bounds(name, views[name], low - start, high - start))
        offset += len(piece)


def _start(view: Tensor) -> int:
    return int(view.storage_offset()) * view.element_size()


def _distance(view: Tensor, byte: int) -> int:
    end = _start(view) + extent_of(view) * view.element_size()
    return max(_start(view) - byte, byte - end, 0)


def _bytes_in(marks: Tensor, view: Tensor, with_gaps: bool) -> Tensor:
    """Return the marks, one for each byte of a storage, that fall on this view of it."""
    size = view.element_size()
    if with_gaps:
        return marks[_start(view) : _start(view) + extent_of(view) * size]
    strides = [stride * size for stride in view.stride()]
    return marks.as_strided((*view.shape, size), (*strides, 1), _start(view))
