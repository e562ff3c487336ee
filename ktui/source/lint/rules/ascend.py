"""The limits of Ascend's vector cores."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ktui.language import tr
from ktui.source.lint.polynomial import Polynomial
from ktui.source.lint.rules.block_sizes import sizes_where
from ktui.source.lint.symbols import ITEM_BYTES, Symbol
from ktui.source.lint.trace import LOADS, STORES, Evaluation, Trace
from ktui.source.lint.violations import Rule, Violation

_BLOCK_LIMIT = 1024
_BUFFER_LIMIT_KB = 85
_ASSUMED_ITEM_BYTES = 4
_STRIDE_NAME = re.compile(r"(?i)stride|^s_?[a-z]{1,3}\d?$")


def large_blocks(trace: Trace) -> Iterator[Violation]:
    for line, size in sizes_where(trace, lambda size: size > _BLOCK_LIMIT):
        message = tr("The block size {size} is over {limit}.", size=size, limit=_BLOCK_LIMIT)
        yield Violation(Rule.ASCEND_BLOCK_SIZE, line, message)


def full_buffer(trace: Trace) -> Iterator[Violation]:
    """A pass holds the tiles that it loads and stores, and those that the loop carries."""
    passes: dict[tuple[Symbol, ...], dict[Symbol, Symbol]] = defaultdict(dict)
    for step in trace.of(*LOADS, *STORES, "descriptor_load", "carried"):
        if step.value.shape and (place := _place(step)):
            passes[step.loops][place] = step.value
    for loops, tiles in passes.items():
        sized = [(tile, _item_bytes(trace, tile)) for tile in tiles.values()]
        used = max(
            sum(size * _elements(tile, each.values) for tile, size in sized)
            for each in trace.launches.configurations
        )
        if used > _BUFFER_LIMIT_KB * 1024:
            loop = trace.first(loops[-1]) if loops else None
            message = tr(
                "One pass holds about {used} KB in the unified buffer, which is over {limit} KB.",
                used=math.ceil(used / 1024),
                limit=_BUFFER_LIMIT_KB,
            )
            line = loop.line if loop else trace.function.lineno
            yield Violation(Rule.ASCEND_UNIFIED_BUFFER, line, message)


def _place(step: Evaluation) -> Symbol | None:
    """What tells one tile from another. Offsets and pointers take no room."""
    value = step.value
    if value.op == "carried":
        return value if value.involves("zeros", "full", "zeros_like") else None
    return value if value.op == "descriptor_load" else value.args[0]


def _item_bytes(trace: Trace, tile: Symbol) -> int:
    dtypes = trace.dtypes(tile.args[2] if tile.op in STORES else tile)
    return max((ITEM_BYTES[name] for name in dtypes), default=_ASSUMED_ITEM_BYTES)


def _elements(tile: Symbol, given: Mapping[str, object]) -> int:
    """An extent that is not known counts as 1."""
    return math.prod(extent.evaluate(given) or 1 for extent in tile.shape if extent)


def filled_loads(trace: Trace) -> Iterator[Violation]:
    for step in trace.of(*LOADS):
        if not step.value.args[2].is_none:
            message = tr("With other=, the load waits for a fill, which stalls the pipeline.")
            yield Violation(Rule.ASCEND_LOAD_OTHER, step.line, message)


def scattered(trace: Trace) -> Iterator[Violation]:
    for step in trace.of(*LOADS, *STORES):
        pointer = step.value.args[0]
        address = trace.expand(pointer)
        lanes = [each for factors in address for each in factors if each.shape]
        if not lanes or pointer.involves("make_block_ptr") or _may_be_contiguous(trace, address):
            continue
        if any(each.involves("load") for each in lanes):
            message = tr("These addresses come from data, so elements are moved one by one.")
        else:
            message = tr("No axis of this access is contiguous, so elements are moved one by one.")
        yield Violation(Rule.ASCEND_SCATTERED_ACCESS, step.line, message)


def _may_be_contiguous(trace: Trace, address: Polynomial) -> bool:
    for factors, coefficient in address.items():
        lanes = [each for each in factors if each.shape]
        scales = (each for each in factors if not each.shape)
        if len(lanes) != 1 or coefficient != 1 or not all(_may_be_one(trace, s) for s in scales):
            continue
        if lanes[0].op == "arange":
            return True
        # Wrapping or clamping at the edge leaves the rest of a block in order.
        inner = {"Mod": lanes[0].args[:1], "min": lanes[0].args, "where": lanes[0].args[1:]}
        for each in inner.get(lanes[0].op, ()):
            if _may_be_contiguous(trace, trace.expand(each)):
                return True
    return False


def _may_be_one(trace: Trace, scale: Symbol) -> bool:
    if numbers := trace.numbers(scale):
        return 1 in numbers
    return not scale.name or bool(_STRIDE_NAME.search(scale.name))
