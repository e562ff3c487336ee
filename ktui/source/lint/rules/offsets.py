"""Offsets that can pass 2**31.

Nearly every kernel multiplies a 32-bit index by a stride, and is right for the tensors that it
meets. So that alone is reported only on request.
"""

import math
import re
from collections.abc import Container, Iterable, Iterator

from ktui.language import tr
from ktui.source.lint.operations import operand
from ktui.source.lint.symbols import ITEM_BYTES, TRANSPARENT, Symbol
from ktui.source.lint.trace import LOADS, STORES, Trace
from ktui.source.lint.violations import Rule, Violation

_LIMIT = 2**31
_WIDE_BYTES = 8
# Assumed where the grid is unknown. Most launches have more.
_USUAL_PROGRAMS = 4096
_INDEXING = TRANSPARENT | {"Add", "Sub", "Mult", "FloorDiv", "Mod", "either", "carried", "cdiv"}
_ADDRESSING = _INDEXING - {"FloorDiv", "Mod", "cdiv"} | {"make_block_ptr", "make_tensor_descriptor"}
_SUMS = frozenset({"Add", "Sub", "index", "either", "carried", "make_block_ptr"})
_NARROW = ("arange", "constant", "constexpr", "argument", "num_programs", "slice", "dtype", "pass")
# Logits pass 2**31 elements at an everyday 16,384 tokens of a vocabulary of 131,072.
_VOCABULARY = re.compile(r"(?i)vocab")


def overflowing(trace: Trace, large_tensors: bool) -> Iterator[Violation]:
    """Report 32-bit products in addresses that are known, or likely, to wrap."""
    accesses = trace.of(*LOADS, *STORES, "make_tensor_descriptor")
    pointers = [each.value.args[0] for each in accesses]
    address_parts = _inside(pointers, _ADDRESSING)
    widened_late = _widened_late(trace, pointers, address_parts)
    reported: set[Symbol] = set()
    for multiplication in trace.of("Mult"):
        product = multiplication.value
        if product not in address_parts or not _is_narrow_index(trace, product):
            continue
        message = _risk(trace, product, product in widened_late, large_tensors)
        if message and reported.isdisjoint(product.sources()):
            reported.add(product)
            yield Violation(Rule.OFFSET_OVERFLOW, multiplication.line, message)


def _widened_late(trace: Trace, pointers: list[Symbol], address_parts: set[Symbol]) -> set[Symbol]:
    """The terms of offsets that are converted to 64 bits only once they are computed."""
    conversions = [each for each in _inside(pointers, _SUMS) if each.op == "to"]
    products = [each for each in address_parts if each.op == "Mult"]
    # What is widened and then multiplied is an index, and is widened in time.
    indices = _inside((factor for each in products for factor in each.args), _SUMS)
    offsets = [each for each in conversions if _is_wide(trace, each) and each not in indices]
    return _inside((operand(each, "input") for each in offsets), _SUMS)


def _risk(trace: Trace, product: Symbol, is_widened_late: bool, large_tensors: bool) -> str:
    """Why a 32-bit product is worth a report, or "" if it is not."""
    reach, multipliers = _reach(trace, product), _multipliers(trace, product)
    if reach is not None and reach >= _LIMIT:
        return tr("This 32-bit offset reaches {reach:,}, and wraps at 2**31.", reach=reach)
    if is_widened_late and any(each.op == "argument" for each in multipliers):
        return tr("This product is widened too late: it has wrapped at 2**31 by then.")
    if large_tensors or any(_VOCABULARY.search(each.name) for each in multipliers):
        return tr("This 32-bit offset wraps for a tensor of more than 2**31 elements.")
    return ""


def _inside(values: Iterable[Symbol], ops: Container[str]) -> set[Symbol]:
    """The values, and what they are computed from by way of `ops` alone."""
    return {part for value in values for part in value.sources(lambda each: each.op in ops)}


def _is_wide(trace: Trace, value: Symbol) -> bool:
    return any(ITEM_BYTES[name] == _WIDE_BYTES for name in trace.dtypes(value))


def _is_narrow_index(trace: Trace, value: Symbol) -> bool:
    """Whether a value grows with the grid or a loop, and is surely computed in 32 bits."""
    grows = False
    for each in value.sources(lambda each: each.op in _INDEXING or each.op == "pass"):
        if each.op == "program_id" and each.dtype:
            grows = True
        elif each.op == "to":
            if not trace.dtypes(each) or _is_wide(trace, each):
                return False
        elif each.op not in _INDEXING and each.op not in _NARROW:
            return False
    return grows


def _multipliers(trace: Trace, value: Symbol) -> list[Symbol]:
    """The parameters in the terms that grow with the grid."""
    found: list[Symbol] = []
    for factors in trace.expand(value):
        if any(each.involves("program_id") for each in factors):
            found += (each for each in factors if each.name)
    return found


def _reach(trace: Trace, value: Symbol) -> int | None:
    """The largest term, where its factors are known."""
    terms = []
    for factors, coefficient in trace.expand(value).items():
        largest = [_largest(trace, each) for each in factors]
        known = [number for number in largest if number is not None]
        if len(known) == len(factors):
            terms.append(coefficient * math.prod(known))
    return max(terms, default=None)


def _largest(trace: Trace, factor: Symbol) -> int | None:
    if factor.op == "program_id":
        axis = factor.args[0].integer or 0
        return trace.launches.programs.get(axis, _USUAL_PROGRAMS) - 1
    bound = operand(factor, "end") if factor.op == "arange" else factor
    return max(trace.numbers(bound), default=None)
