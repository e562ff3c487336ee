"""Loads and stores that can pass the end of a tensor.

Source cannot show how long a tensor is. So an axis without a mask is reported only where something
says that its block may not fit: a count of blocks that was rounded up, a padded size, or a mask on
the same offsets elsewhere.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.language import tr
from ktui.source.lint.arguments import BLOCK_NAME, PADDED_NAME
from ktui.source.lint.operations import COMPARISONS, base_of
from ktui.source.lint.polynomial import Polynomial, plus, times, without
from ktui.source.lint.symbols import Symbol
from ktui.source.lint.trace import LOADS, STORES, Evaluation, Trace
from ktui.source.lint.violations import Rule, Violation
from ktui.source.python_module import parameters

_SIZE_NAME = re.compile(r"(?i)^([mnk]|(n|num)_\w+|\w*(numel|size|len|length|cols|elements))$")
_COUNT_NAME = re.compile(r"(?i)^([mnk]|size|\w*(numel|cols|elements))$")
_SIZE_ARITHMETIC = ("Mult", "FloorDiv", "to", "variable")
_EVENNESS_NAME = re.compile(r"(?i)even|divis|align|mask|pad|bound|full|exact")


@dataclass(frozen=True)
class _Axis:
    """A block of `extent` elements. `counters` number the blocks, if there are several.

    It is made by the arange `lanes`, or else it is the axis at `place` of a block pointer.
    """

    extent: Symbol
    counters: frozenset[Symbol]
    address: Polynomial
    stride: Polynomial
    lanes: Symbol | None = None
    place: int = 0


def unmasked(trace: Trace) -> Iterator[Violation]:
    accesses = trace.of(*LOADS, *STORES)
    for step in accesses:
        axis = next((each for each in _open_axes(trace, step) if _is_ragged(trace, each)), None)
        if axis and not _is_fast_path(step, accesses) and not _has_room(trace, step):
            rule = Rule.UNMASKED_LOAD if step.value.op in LOADS else Rule.UNMASKED_STORE
            yield Violation(rule, step.line, _message(trace, step, axis))


def _message(trace: Trace, step: Evaluation, axis: _Axis) -> str:
    base = base_of(step.value.args[0])
    tensor = base.name if base else tr("the tensor")
    made = axis.lanes and trace.first(axis.lanes)
    if not made:
        return tr(
            "Axis {axis} has no boundary check, and can pass the end of {tensor}.",
            axis=axis.place,
            tensor=tensor,
        )
    names = {"lanes": ast.unparse(made.node), "tensor": tensor}
    if step.value.args[1].is_none:
        return tr("With no mask, {lanes} can pass the end of {tensor}.", **names)
    return tr("The mask does not keep {lanes} inside {tensor}.", **names)


def _open_axes(trace: Trace, step: Evaluation) -> Iterator[_Axis]:
    """The axes of an access that its mask or boundary check leaves out."""
    pointer, mask = step.value.args[:2]
    moves = list(pointer.sources(lambda each: each.op in ("advance", "carried", "either")))
    if block := next((each for each in moves if each.op == "make_block_ptr"), None):
        yield from _unchecked_axes(trace, block, moves, step.value.args[-1])
        return
    bounded = _bounded(trace, mask)
    for axis in _axes(trace, trace.expand(pointer)):
        # With a mask on the lanes alone, every block is cut as if it were the first.
        if axis.lanes not in bounded or not _follows(axis, bounded):
            yield axis


def _follows(axis: _Axis, bounded: set[Symbol]) -> bool:
    counts = any(each.op in ("program_id", "pass", "load", "unknown") for each in bounded)
    return counts or not axis.counters


def _axes(trace: Trace, address: Polynomial) -> Iterator[_Axis]:
    split = {each.args for factors in address for each in factors if each.op == "Mod"}
    for factors, coefficient in address.items():
        for lanes in (each for each in factors if each.op == "arange"):
            extent = lanes.shape[0]
            assert extent
            stride = {without(factors, (lanes,)) or (): coefficient}
            counters = _counters(address, times(trace.expand(extent), stride))
            yield _Axis(extent.bare, counters, address, stride, lanes)
        # A flat index that is split into a row and a column overruns by its row.
        for row in (each for each in factors if each.op == "FloorDiv" and each.args in split):
            yield from _axes(trace, trace.expand(row.args[0]))


def _counters(address: Polynomial, span: Polynomial) -> frozenset[Symbol]:
    """What an address is counted by, in whole blocks that each cover `span`."""
    if len(span) != 1:
        return frozenset()
    [(divisor, size)] = span.items()
    # A program may take several blocks, as in pid * 4 * BLOCK.
    counts = (
        without(factors, divisor)
        for factors, each in address.items()
        if abs(each) == size or (divisor and each % size == 0)
    )
    return frozenset(
        count[0]
        for count in counts
        if count and len(count) == 1 and not count[0].shape and _varies(count[0])
    )


def _varies(value: Symbol) -> bool:
    return value.involves("program_id", "pass")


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


def _admits_the_size(trace: Trace, comparison: Symbol) -> bool:
    """As in `offsets <= n`, which is one too many."""
    offsets, limit = comparison.args if comparison.op == "LtE" else comparison.args[::-1]
    return bool(_COUNT_NAME.match(limit.name)) and () not in trace.expand(offsets)


def _unchecked_axes(
    trace: Trace, block: Symbol, moves: list[Symbol], checked: Symbol
) -> Iterator[_Axis]:
    _, sizes, _, starts, extents = block.args
    listed = [each.integer for each in (checked.args if checked.op == "tuple" else [checked])]
    if None in listed and not checked.is_none:
        return
    loops = [each.args[1] for each in moves if each.op == "carried"]
    advances = [each.args[1].args for each in moves if each.op == "advance"]
    for place, (size, start, extent) in enumerate(
        zip(sizes.args, starts.args, extents.args, strict=False)
    ):
        if place in listed or size.bare is extent.bare or extent.integer == 1:
            continue
        counters = _counters(trace.expand(start), trace.expand(extent))
        if any(extent in each[place : place + 1] for each in advances):
            counters |= set(loops)
        yield _Axis(extent.bare, counters, trace.expand(start), {(): 1}, place=place)


def _is_ragged(trace: Trace, axis: _Axis) -> bool:
    name = axis.extent.name or str(axis.extent.integer)
    given = trace.launches.given(name)
    if name in trace.launches.whole or _is_asserted_whole(trace, axis):
        return False
    if trace.numbers(axis.extent) == {1} or (given and all(each.measured for each in given)):
        return False
    if _ends_on_a_block(trace, axis) or _has_rows_of_whole_blocks(axis):
        return False
    is_block = bool(BLOCK_NAME.search(name) or (axis.counters and axis.extent.integer))
    is_padded = any(each.padded for each in given) or axis.extent.op == "next_power_of_2"
    sounds_padded = any(PADDED_NAME.search(each.name) for each in axis.extent.sources())
    if (is_block or is_padded or sounds_padded) and _is_masked_elsewhere(trace, axis):
        return True
    if loops := [each for each in axis.counters if each.op == "pass"]:
        return is_block and any(_has_short_last_pass(trace, axis, each) for each in loops)
    if is_padded and not axis.counters:
        return True
    if axis.counters and (name in trace.launches.ragged or _is_counted_up(trace, axis)):
        return trace.launches.may_count_blocks
    if trace.launches.are_seen or not trace.is_kernel or not is_block:
        return False
    return bool(axis.counters) or _ignores_a_size(trace)


def _ends_on_a_block(trace: Trace, axis: _Axis) -> bool:
    """As in range(0, pid * BLOCK, BLOCK): the blocks before a program's own are whole."""
    return any(
        loop.op == "pass"
        and loop.args[2].bare is axis.extent
        and (stop := trace.expand(loop.args[1]))
        and all(axis.extent in factors and any(map(_varies, factors)) for factors in stop)
        for loop in axis.counters
    )


def _has_rows_of_whole_blocks(axis: _Axis) -> bool:
    """As in scratch memory of [tokens, heads, BLOCK], whose rows are counted in blocks again."""
    return axis.stride == {(): 1} and any(
        sum(each.op == "constexpr" and bool(BLOCK_NAME.search(each.name)) for each in factors) > 1
        for factors in axis.address
    )


def _is_asserted_whole(trace: Trace, axis: _Axis) -> bool:
    return any(
        (each.op == "Mod" and each.args[1].bare is axis.extent)
        or (each.op == "Eq" and axis.extent in each.args)
        for step in trace.of("static_assert", "device_assert", "assume")
        for each in step.value.sources()
    )


def _is_counted_up(trace: Trace, axis: _Axis) -> bool:
    divisions = (step.value.args for step in trace.of("cdiv"))
    return any(
        block.bare is axis.extent and not BLOCK_NAME.search(size.name) for size, block in divisions
    )


def _has_short_last_pass(trace: Trace, axis: _Axis, loop: Symbol) -> bool:
    start, stop, step = loop.args
    if any(loop in factors and each < 0 for factors, each in axis.address.items()):
        return False  # Walking backwards, the short block comes first and is usually peeled off.
    if step.bare is not axis.extent:
        count = stop.bare
        if count.op == "FloorDiv" and count.args[0].op in ("Add", "Sub"):
            return axis.extent in count.args[0].sources()
        if count.op != "cdiv":
            return False
        start, stop = Symbol("constant", detail=0), count.args[0]
    elif stop.op == "constexpr" and trace.launches.are_seen and not trace.numbers(stop):
        return False  # It is compiled for each size, and the host is likely to choose them to fit.
    sizes, blocks = trace.numbers(stop), trace.numbers(axis.extent)
    if sizes and blocks and all(block and size % block == 0 for size in sizes for block in blocks):
        return False
    # A loop that ends on a computed place may well end on a whole block, and leave a masked tail.
    length = plus(trace.expand(stop), trace.expand(start), -1)
    return any(len(factors) == 1 and _is_plain_size(factors[0]) for factors in length) and not any(
        each.op in ("Mod", "FloorDiv") for factors in length for each in factors
    )


def _is_plain_size(value: Symbol) -> bool:
    if value.op == "either":
        return any(_is_plain_size(each.bare) for each in value.args)
    is_block = value.op == "constexpr" and BLOCK_NAME.search(value.name)
    return value.op in ("argument", "constexpr", "load") and not is_block


def _is_size(value: Symbol) -> bool:
    """As against a place in the grid, which a causal mask compares with."""
    parts = value.sources(lambda each: each.op in _SIZE_ARITHMETIC)
    leaves = [each for each in parts if each.op not in _SIZE_ARITHMETIC and each.op != "constant"]
    return bool(leaves) and all(each.op == "dtype" or _is_plain_size(each) for each in leaves)


def _is_masked_elsewhere(trace: Trace, axis: _Axis) -> bool:
    """Whether the kernel compares these very offsets with a size."""
    for step in trace.of(*COMPARISONS - {"Eq", "NotEq"}):
        offsets, limit = step.value.args if "Lt" in step.value.op else step.value.args[::-1]
        terms = trace.expand(offsets)
        if (axis.lanes,) not in terms or limit.shape or not _is_size(limit):
            continue
        compared = {each for factors in terms for each in factors}
        if axis.counters <= compared and times(terms, axis.stride).items() <= axis.address.items():
            return True
    return False


def _has_room(trace: Trace, step: Evaluation) -> bool:
    """Scratch memory is often allocated in whole blocks, so that it needs no mask."""
    pointer = step.value.args[0]
    base = base_of(pointer)
    names = (each.name for each in pointer.sources() if each.op == "argument")
    return bool(base and base.name in trace.launches.roomy) or any(map(PADDED_NAME.search, names))


def _ignores_a_size(trace: Trace) -> bool:
    used = {node.id for node in ast.walk(trace.function) if isinstance(node, ast.Name)}
    names = (each.arg for each in parameters(trace.function))
    return any(_SIZE_NAME.match(name) and name not in used for name in names)


def _is_fast_path(step: Evaluation, accesses: list[Evaluation]) -> bool:
    """A branch for whole blocks, such as `if EVEN_K:`, beside one that masks."""
    for condition in step.conditions:
        if any(each.op == "Mod" or _EVENNESS_NAME.search(each.name) for each in _tested(condition)):
            return True
        if any(
            other.value.op == step.value.op
            and condition in other.conditions
            and other.value.args[0] is step.value.args[0]
            and other.value.args[1::2] != step.value.args[1::2]
            for other in accesses
        ):
            return True
    return False


def _tested(condition: Symbol) -> Iterator[Symbol]:
    return condition.sources(lambda each: each.op in ("Not", "BitAnd", "BitOr", "Eq", "NotEq"))
