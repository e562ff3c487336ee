"""Offsets that can pass 2**31.

Nearly every kernel multiplies a 32-bit index by a stride, and is right for the tensors that it
meets. So that alone is reported only on request.
"""

import math
import re
from collections.abc import Container, Iterable, Iterator

from ktui.language import tr
from ktui.source.lint.symbols import ITEM_BYTES, TRANSPARENT, Symbol
from ktui.source.lint.trace import LOADS, STORES, Trace
from ktui.source.lint.violations import Rule, Violation

_LIMIT = 2**31
# Assumed where the grid is unknown. Most launches have more.
_USUAL_PROGRAMS = 4096
_INDEXING = TRANSPARENT | {"Add", "Sub", "Mult", "FloorDiv", "Mod", "either", "carried", "cdiv"}
_ADDRESSING = _INDEXING - {"FloorDiv", "Mod", "cdiv"} | {"make_block_ptr", "make_tensor_descriptor"}
_SUMS = frozenset({"Add", "Sub", "index", "either", "carried", "make_block_ptr"})
_NARROW = ("arange", "constant", "constexpr", "argument", "num_programs", "slice", "dtype", "pass")
# Logits pass 2**31 elements at an everyday 16,384 tokens of a vocabulary of 131,072.
_VOCABULARY = re.compile(r"(?i)vocab")


def overflowing(trace: Trace, large_tensors: bool) -> Iterator[Violation]:
    accesses = trace.of(*LOADS, *STORES, "make_tensor_descriptor")
    pointers = [step.value.args[0] for step in accesses]
    parts = _inside(pointers, _ADDRESSING)
    widened = (each for each in _inside(pointers, _SUMS) if each.op == "to")
    # What is widened and then multiplied is an index, and is widened in time.
    indices = _inside((x for each in parts if each.op == "Mult" for x in each.args), _SUMS)
    offsets = (each for each in widened if _is_wide(trace, each) and each not in indices)
    late = _inside((each.args[0] for each in offsets), _SUMS)
    reported: set[Symbol] = set()
    for step in trace.of("Mult"):
        value = step.value
        if value not in parts or not _is_narrow_index(trace, value):
            continue
        reach, multipliers = _reach(trace, value), _multipliers(trace, value)
        if reach is not None and reach >= _LIMIT:
            message = tr("This 32-bit offset reaches {reach:,}, and wraps at 2**31.", reach=reach)
        elif value in late and any(each.op == "argument" for each in multipliers):
            message = tr("This product is widened too late: it has wrapped at 2**31 by then.")
        elif large_tensors or any(_VOCABULARY.search(each.name) for each in multipliers):
            message = tr("This 32-bit offset wraps for a tensor of more than 2**31 elements.")
        else:
            continue
        if reported.isdisjoint(value.sources()):
            reported.add(value)
            yield Violation(Rule.OFFSET_OVERFLOW, step.line, message)


def _inside(values: Iterable[Symbol], ops: Container[str]) -> set[Symbol]:
    return {part for value in values for part in value.sources(lambda each: each.op in ops)}


def _is_wide(trace: Trace, value: Symbol) -> bool:
    return any(ITEM_BYTES[name] == 8 for name in trace.dtypes(value))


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
    growing = (term for term in trace.expand(value) if any(x.involves("program_id") for x in term))
    return [each for term in growing for each in term if each.name]


def _reach(trace: Trace, value: Symbol) -> int | None:
    """The largest term, where its factors are known."""
    terms = []
    for factors, coefficient in trace.expand(value).items():
        largest = [number for each in factors if (number := _largest(trace, each)) is not None]
        if len(largest) == len(factors):
            terms.append(coefficient * math.prod(largest))
    return max(terms, default=None)


def _largest(trace: Trace, factor: Symbol) -> int | None:
    if factor.op == "program_id":
        return trace.launches.programs.get(factor.args[0].integer or 0, _USUAL_PROGRAMS) - 1
    return max(trace.numbers(factor.args[1] if factor.op == "arange" else factor), default=None)
