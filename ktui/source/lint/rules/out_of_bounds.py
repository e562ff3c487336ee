"""Loads and stores that can pass the end of a tensor.

Source cannot show how long a tensor is. So an axis without a mask is reported only where something
says that its block may not fit: a count of blocks that was rounded up, a padded size, or a mask on
the same offsets elsewhere.
"""

import ast
import re
from collections.abc import Iterator

from ktui.language import tr
from ktui.source.lint.arguments import BLOCK_NAME, PADDED_NAME
from ktui.source.lint.axes import UNIT_STRIDE, BlockAxis, open_axes, smaller_and_larger, varies
from ktui.source.lint.operations import base_of, operand
from ktui.source.lint.polynomial import Polynomial, factors_of, plus, times
from ktui.source.lint.symbols import Symbol
from ktui.source.lint.trace import LOADS, STORES, Evaluation, Trace
from ktui.source.lint.violations import Rule, Violation
from ktui.source.python_module import parameters

_SIZE_NAME = re.compile(r"(?i)^([mnk]|(n|num)_\w+|\w*(numel|size|len|length|cols|elements))$")
_SIZE_ARITHMETIC = ("Mult", "FloorDiv", "to", "variable")
_EVENNESS_NAME = re.compile(r"(?i)even|divis|align|mask|pad|bound|full|exact")


def unmasked(trace: Trace) -> Iterator[Violation]:
    """Report each access with an open axis whose last block may not fit."""
    accesses = trace.of(*LOADS, *STORES)
    for access in accesses:
        ragged = (axis for axis in open_axes(trace, access.value) if _is_ragged(trace, axis))
        axis = next(ragged, None)
        if axis and not _is_fast_path(access, accesses) and not _has_room(trace, access.value):
            rule = Rule.UNMASKED_LOAD if access.value.op in LOADS else Rule.UNMASKED_STORE
            yield Violation(rule, access.line, _message(trace, access.value, axis))


def _message(trace: Trace, access: Symbol, axis: BlockAxis) -> str:
    base = base_of(operand(access, "pointer"))
    tensor = base.name if base else tr("the tensor")
    arange = trace.first(axis.lanes) if axis.lanes else None
    if arange is None:
        return tr(
            "Axis {axis} has no boundary check, and can pass the end of {tensor}.",
            axis=axis.place,
            tensor=tensor,
        )
    lanes = ast.unparse(arange.node)
    if operand(access, "mask").is_none:
        return tr("With no mask, {lanes} can pass the end of {tensor}.", lanes=lanes, tensor=tensor)
    return tr("The mask does not keep {lanes} inside {tensor}.", lanes=lanes, tensor=tensor)


def _is_ragged(trace: Trace, axis: BlockAxis) -> bool:
    """Whether anything says that the last block along an axis may not fit."""
    launches = trace.launches
    name = axis.extent.name or str(axis.extent.integer)
    if _is_known_to_fit(trace, axis, name):
        return False
    is_block = bool(BLOCK_NAME.search(name) or (axis.counters and axis.extent.integer))
    is_padded = axis.extent.op == "next_power_of_2" or any(
        each.padded for each in launches.given(name)
    )
    sounds_padded = any(PADDED_NAME.search(each.name) for each in axis.extent.sources())
    if (is_block or is_padded or sounds_padded) and _is_masked_elsewhere(trace, axis):
        return True
    if axis.loops:
        return is_block and any(_has_short_last_pass(trace, axis, loop) for loop in axis.loops)
    if is_padded and not axis.counters:
        return True
    if axis.counters and (name in launches.ragged or _is_counted_up(trace, axis)):
        return launches.may_count_blocks
    # With no launch to go by, a kernel's blocks are taken to be counted in the usual way.
    if is_block and trace.is_kernel and not launches.are_seen:
        return bool(axis.counters) or _ignores_a_size(trace)
    return False


def _is_known_to_fit(trace: Trace, axis: BlockAxis, name: str) -> bool:
    given = trace.launches.given(name)
    is_tensors_own_size = bool(given) and all(each.measured for each in given)
    return (
        name in trace.launches.whole
        or _is_asserted_whole(trace, axis)
        or trace.numbers(axis.extent) == {1}
        or is_tensors_own_size
        or any(_ends_on_a_block(trace, axis, loop) for loop in axis.loops)
        or _has_rows_of_whole_blocks(axis)
    )


def _ends_on_a_block(trace: Trace, axis: BlockAxis, loop: Symbol) -> bool:
    """As in range(0, pid * BLOCK, BLOCK): the blocks before a program's own are whole."""
    _, stop, step = loop.args
    if step.bare is not axis.extent:
        return False
    terms = trace.expand(stop)
    return bool(terms) and all(axis.extent in term and any(map(varies, term)) for term in terms)


def _has_rows_of_whole_blocks(axis: BlockAxis) -> bool:
    """As in scratch memory of [tokens, heads, BLOCK], whose rows are counted in blocks again."""
    blocks_per_term = (sum(map(_is_block_size, factors)) for factors in axis.address)
    return axis.stride == UNIT_STRIDE and any(count > 1 for count in blocks_per_term)


def _is_asserted_whole(trace: Trace, axis: BlockAxis) -> bool:
    for assertion in trace.of("static_assert", "device_assert", "assume"):
        for part in assertion.value.sources():
            divides_a_size = part.op == "Mod" and part.args[1].bare is axis.extent
            equals_a_size = part.op == "Eq" and axis.extent in part.args
            if divides_a_size or equals_a_size:
                return True
    return False


def _is_counted_up(trace: Trace, axis: BlockAxis) -> bool:
    """Whether the kernel itself divides a size by the block, rounding up."""
    divisions = (each.value.args for each in trace.of("cdiv"))
    return any(
        block.bare is axis.extent and not BLOCK_NAME.search(size.name) for size, block in divisions
    )


def _has_short_last_pass(trace: Trace, axis: BlockAxis, loop: Symbol) -> bool:
    start, stop, step = loop.args
    if any(loop in factors and coefficient < 0 for factors, coefficient in axis.address.items()):
        return False  # Walking backwards, the short block comes first and is usually peeled off.
    if step.bare is not axis.extent:
        return _counts_a_short_block(trace, axis, count=stop.bare)
    if stop.op == "constexpr" and trace.launches.are_seen and not trace.numbers(stop):
        return False  # It is compiled for each size, and the host is likely to choose them to fit.
    if _always_divides(trace, axis.extent, stop):
        return False
    return _is_plain_length(plus(trace.expand(stop), trace.expand(start), -1))


def _counts_a_short_block(trace: Trace, axis: BlockAxis, count: Symbol) -> bool:
    """For a loop over the numbers of blocks, as in range(cdiv(n, BLOCK))."""
    if count.op not in ("FloorDiv", "cdiv"):
        return False
    size = count.args[0]
    if count.op == "FloorDiv":
        # As in (n + BLOCK - 1) // BLOCK.
        return size.op in ("Add", "Sub") and axis.extent in size.sources()
    return not _always_divides(trace, axis.extent, size) and _is_plain_length(trace.expand(size))


def _always_divides(trace: Trace, block: Symbol, size: Symbol) -> bool:
    sizes, blocks = trace.numbers(size), trace.numbers(block)
    if not sizes or not blocks or 0 in blocks:
        return False
    return all(whole % part == 0 for whole in sizes for part in blocks)


def _is_plain_length(length: Polynomial) -> bool:
    """A loop that ends on a computed place may well end on a whole block, before a masked tail."""
    has_size = any(len(factors) == 1 and _is_plain_size(factors[0]) for factors in length)
    is_rounded = any(each.op in ("Mod", "FloorDiv") for each in factors_of(length))
    return has_size and not is_rounded


def _is_block_size(value: Symbol) -> bool:
    return value.op == "constexpr" and bool(BLOCK_NAME.search(value.name))


def _is_plain_size(value: Symbol) -> bool:
    if value.op == "either":
        return any(_is_plain_size(each.bare) for each in value.args)
    return value.op in ("argument", "constexpr", "load") and not _is_block_size(value)


def _is_size(value: Symbol) -> bool:
    """Whether a value is a size, as against a place in the grid that a causal mask tests."""
    parts = value.sources(lambda each: each.op in _SIZE_ARITHMETIC)
    leaves = [each for each in parts if each.op not in _SIZE_ARITHMETIC and each.op != "constant"]
    return bool(leaves) and all(each.op == "dtype" or _is_plain_size(each) for each in leaves)


def _is_masked_elsewhere(trace: Trace, axis: BlockAxis) -> bool:
    """Whether the kernel compares these very offsets with a size."""
    for comparison in trace.of("Lt", "LtE", "Gt", "GtE"):
        offsets, limit = smaller_and_larger(comparison.value)
        terms = trace.expand(offsets)
        if (axis.lanes,) not in terms or limit.shape or not _is_size(limit):
            continue
        has_same_counters = axis.counters <= set(factors_of(terms))
        if has_same_counters and times(terms, axis.stride).items() <= axis.address.items():
            return True
    return False


def _has_room(trace: Trace, access: Symbol) -> bool:
    """Whether the tensor is allocated in whole blocks, as scratch memory often is."""
    pointer = operand(access, "pointer")
    base = base_of(pointer)
    names = (each.name for each in pointer.sources() if each.op == "argument")
    return bool(base and base.name in trace.launches.roomy) or any(map(PADDED_NAME.search, names))


def _ignores_a_size(trace: Trace) -> bool:
    """Whether the kernel is given a size that it never looks at."""
    used = {node.id for node in ast.walk(trace.function) if isinstance(node, ast.Name)}
    names = (each.arg for each in parameters(trace.function))
    return any(_SIZE_NAME.match(name) and name not in used for name in names)


def _is_fast_path(access: Evaluation, accesses: list[Evaluation]) -> bool:
    """Whether an access is in a branch for whole blocks: `if EVEN_K:`, or beside one that masks."""
    for condition in access.conditions:
        if any(each.op == "Mod" or _EVENNESS_NAME.search(each.name) for each in _tested(condition)):
            return True
        in_either_arm = (each.value for each in accesses if condition in each.conditions)
        if any(_differs_in_bounds(access.value, other) for other in in_either_arm):
            return True
    return False


def _differs_in_bounds(access: Symbol, other: Symbol) -> bool:
    """Whether `other` is the same access under another mask or boundary check."""
    if other.op != access.op or operand(other, "pointer") is not operand(access, "pointer"):
        return False
    bounds = ("mask",) if access.op == "atomic" else ("mask", "boundary_check")
    return any(operand(other, name) is not operand(access, name) for name in bounds)


def _tested(condition: Symbol) -> Iterator[Symbol]:
    return condition.sources(lambda each: each.op in ("Not", "BitAnd", "BitOr", "Eq", "NotEq"))
