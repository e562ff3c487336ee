"""The axes of a load or a store that its mask or boundary check leaves open."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.source.lint.operations import operand
from ktui.source.lint.polynomial import Polynomial, factors_of, times, without
from ktui.source.lint.symbols import Symbol
from ktui.source.lint.trace import Trace

UNIT_STRIDE: Polynomial = {(): 1}
_COUNT_NAME = re.compile(r"(?i)^([mnk]|size|\w*(numel|cols|elements))$")


@dataclass(frozen=True)
class BlockAxis:
    """A block of `extent` elements. `counters` number the blocks, if there are several.

    It is made by the arange `lanes`, or else it is the axis at `place` of a block pointer.
    """

    extent: Symbol
    counters: frozenset[Symbol]
    address: Polynomial
    stride: Polynomial
    lanes: Symbol | None = None
    place: int = 0

    @property
    def loops(self) -> list[Symbol]:
        """Those of the counters that count a loop's passes."""
        return [each for each in self.counters if each.op == "pass"]


def open_axes(trace: Trace, access: Symbol) -> Iterator[BlockAxis]:
    """The axes of a load, a store or an atomic along which nothing bounds it."""
    pointer = operand(access, "pointer")
    moves = list(pointer.sources(lambda each: each.op in ("advance", "carried", "either")))
    if block := next((each for each in moves if each.op == "make_block_ptr"), None):
        yield from _unchecked_axes(trace, block, moves, checked=access.args[-1])
        return
    bounded = _bounded(trace, operand(access, "mask"))
    # With a mask on the lanes alone, every block is cut as if it were the first.
    knows_block = any(each.op in ("program_id", "pass", "load", "unknown") for each in bounded)
    for axis in _axes(trace, trace.expand(pointer)):
        if axis.lanes not in bounded or (axis.counters and not knows_block):
            yield axis


def varies(value: Symbol) -> bool:
    """Whether a value differs between programs, or between a loop's passes."""
    return value.involves("program_id", "pass")


def _axes(trace: Trace, address: Polynomial) -> Iterator[BlockAxis]:
    columns = {each.args for each in factors_of(address) if each.op == "Mod"}
    for factors, coefficient in address.items():
        for lanes in (each for each in factors if each.op == "arange"):
            extent = lanes.shape[0]
            assert extent
            stride = {without(factors, (lanes,)) or (): coefficient}
            counters = _counters(address, times(trace.expand(extent), stride))
            yield BlockAxis(extent.bare, counters, address, stride, lanes)
        # A flat index that is split into a row and a column overruns by its row.
        for row in (each for each in factors if each.op == "FloorDiv" and each.args in columns):
            flat_index = row.args[0]
            yield from _axes(trace, trace.expand(flat_index))


def _counters(address: Polynomial, span: Polynomial) -> frozenset[Symbol]:
    """What an address is counted by, in whole blocks that each cover `span`."""
    if len(span) != 1:
        return frozenset()
    [(span_factors, span_coefficient)] = span.items()
    counters = set()
    for factors, coefficient in address.items():
        is_one_block = abs(coefficient) == span_coefficient
        # A program may take several blocks, as in pid * 4 * BLOCK.
        is_several_blocks = span_factors and coefficient % span_coefficient == 0
        if is_one_block or is_several_blocks:
            match without(factors, span_factors):
                case (counter,) if not counter.shape and varies(counter):
                    counters.add(counter)
    return frozenset(counters)


def _bounded(trace: Trace, mask: Symbol) -> set[Symbol]:
    """What a mask sets a limit to."""
    mask = mask.bare
    if mask.op == "BitAnd":
        return set().union(*(_bounded(trace, each) for each in mask.args))
    if mask.op == "BitOr" and all(each.shape for each in mask.args):
        return set.intersection(*(_bounded(trace, each) for each in mask.args))
    if mask.op in ("LtE", "GtE") and _admits_the_size(trace, mask):
        return set()
    return set(mask.sources())


def smaller_and_larger(comparison: Symbol) -> tuple[Symbol, Symbol]:
    """The sides of `<`, `<=`, `>` or `>=`, the smaller first."""
    left, right = comparison.args
    return (left, right) if comparison.op in ("Lt", "LtE") else (right, left)


def _admits_the_size(trace: Trace, comparison: Symbol) -> bool:
    """As in `offsets <= n`, which is one too many. `offsets + 1 <= n` is right."""
    offsets, limit = smaller_and_larger(comparison)
    return bool(_COUNT_NAME.match(limit.name)) and () not in trace.expand(offsets)


def _unchecked_axes(
    trace: Trace, block: Symbol, moves: list[Symbol], checked: Symbol
) -> Iterator[BlockAxis]:
    """The axes of a block pointer that `boundary_check` does not list."""
    checks = checked.args if checked.op == "tuple" else (checked,)
    listed = [each.integer for each in checks]
    if None in listed and not checked.is_none:
        return  # The list is computed, and may hold any axis.
    loops = {each.args[1] for each in moves if each.op == "carried"}
    advances = [operand(each, "offsets").args for each in moves if each.op == "advance"]
    sizes, starts, extents = (operand(block, name) for name in ("shape", "offsets", "block_shape"))
    axes = zip(sizes.args, starts.args, extents.args, strict=False)
    for place, (size, start, extent) in enumerate(axes):
        if place in listed or size.bare is extent.bare or extent.integer == 1:
            continue
        counters = _counters(trace.expand(start), trace.expand(extent))
        if any(place < len(offsets) and offsets[place] is extent for offsets in advances):
            counters |= loops
        yield BlockAxis(extent.bare, counters, trace.expand(start), UNIT_STRIDE, place=place)
