"""The limits of Ascend's vector cores."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ktui.language import tr
from ktui.source.lint.operations import operand
from ktui.source.lint.polynomial import Polynomial, factors_of
from ktui.source.lint.rules.block_sizes import sizes_where
from ktui.source.lint.symbols import ITEM_BYTES, Symbol
from ktui.source.lint.trace import LOADS, STORES, Evaluation, Trace
from ktui.source.lint.violations import Rule, Violation

_BLOCK_LIMIT = 1024
_BUFFER_LIMIT_KB = 85
_BYTES_PER_KB = 1024
_ASSUMED_ITEM_BYTES = 4
_STRIDE_NAME = re.compile(r"(?i)stride|^s_?[a-z]{1,3}\d?$")


def large_blocks(trace: Trace) -> Iterator[Violation]:
    """Report block sizes that are too large for a vector core."""
    for line, size in sizes_where(trace, lambda size: size > _BLOCK_LIMIT):
        message = tr("The block size {size} is over {limit}.", size=size, limit=_BLOCK_LIMIT)
        yield Violation(Rule.ASCEND_BLOCK_SIZE, line, message)


def full_buffer(trace: Trace) -> Iterator[Violation]:
    """Report loops whose tiles do not fit the unified buffer.

    A pass holds the tiles that it loads and stores, and those that the loop carries.
    """
    passes: dict[tuple[Symbol, ...], dict[Symbol, Symbol]] = defaultdict(dict)
    for access in trace.of(*LOADS, *STORES, "descriptor_load", "carried"):
        if access.value.shape and (place := _place(access)):
            passes[access.loops][place] = access.value
    for loops, tiles in passes.items():
        used_kb = math.ceil(_most_bytes(trace, list(tiles.values())) / _BYTES_PER_KB)
        if used_kb > _BUFFER_LIMIT_KB:
            loop = trace.first(loops[-1]) if loops else None
            message = tr(
                "One pass holds about {used} KB in the unified buffer, which is over {limit} KB.",
                used=used_kb,
                limit=_BUFFER_LIMIT_KB,
            )
            line = loop.line if loop else trace.function.lineno
            yield Violation(Rule.ASCEND_UNIFIED_BUFFER, line, message)


def _most_bytes(trace: Trace, tiles: list[Symbol]) -> int:
    """The size of the tiles together, in the configuration that makes them largest."""
    item_bytes = {tile: _item_bytes(trace, tile) for tile in tiles}
    return max(
        sum(item_bytes[tile] * _elements(tile, configuration.values) for tile in tiles)
        for configuration in trace.launches.configurations
    )


def _place(access: Evaluation) -> Symbol | None:
    """What tells one tile from another. Offsets and pointers take no room."""
    value = access.value
    if value.op == "carried":
        return value if value.involves("zeros", "full", "zeros_like") else None
    return value if value.op == "descriptor_load" else operand(value, "pointer")


def _item_bytes(trace: Trace, tile: Symbol) -> int:
    if tile.op in STORES:
        tile = operand(tile, "val" if tile.op == "atomic" else "value")
    dtypes = trace.dtypes(tile)
    return max((ITEM_BYTES[name] for name in dtypes), default=_ASSUMED_ITEM_BYTES)


def _elements(tile: Symbol, given: Mapping[str, object]) -> int:
    """The elements of a tile. An extent that is not known counts as 1."""
    return math.prod(extent.evaluate(given) or 1 for extent in tile.shape if extent)


def filled_loads(trace: Trace) -> Iterator[Violation]:
    """Report loads that fill their masked elements with `other=`."""
    for access in trace.of(*LOADS):
        if not operand(access.value, "other").is_none:
            message = tr("With other=, the load waits for a fill, which stalls the pipeline.")
            yield Violation(Rule.ASCEND_LOAD_OTHER, access.line, message)


def scattered(trace: Trace) -> Iterator[Violation]:
    """Report accesses that are contiguous along no axis."""
    for access in trace.of(*LOADS, *STORES):
        pointer = operand(access.value, "pointer")
        address = trace.expand(pointer)
        lanes = [each for each in factors_of(address) if each.shape]
        if not lanes or pointer.involves("make_block_ptr") or _may_be_contiguous(trace, address):
            continue
        if any(each.involves("load") for each in lanes):
            message = tr("These addresses come from data, so elements are moved one by one.")
        else:
            message = tr("No axis of this access is contiguous, so elements are moved one by one.")
        yield Violation(Rule.ASCEND_SCATTERED_ACCESS, access.line, message)


def _may_be_contiguous(trace: Trace, address: Polynomial) -> bool:
    for factors, coefficient in address.items():
        lanes = [each for each in factors if each.shape]
        scales = [each for each in factors if not each.shape]
        may_be_unscaled = coefficient == 1 and all(_may_be_one(trace, each) for each in scales)
        if len(lanes) == 1 and may_be_unscaled and _counts_up(trace, lanes[0]):
            return True
    return False


def _counts_up(trace: Trace, lanes: Symbol) -> bool:
    # Wrapping or clamping at the edge leaves the rest of a block in order.
    if lanes.op == "Mod":
        return _may_be_contiguous(trace, trace.expand(lanes.args[0]))
    if lanes.op in ("min", "where"):
        return any(_may_be_contiguous(trace, trace.expand(each)) for each in lanes.alternatives)
    return lanes.op == "arange"


def _may_be_one(trace: Trace, scale: Symbol) -> bool:
    if numbers := trace.numbers(scale):
        return 1 in numbers
    return not scale.name or bool(_STRIDE_NAME.search(scale.name))
