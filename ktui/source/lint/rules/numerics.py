"""Arithmetic that overflows, or that loses its precision."""

from collections.abc import Iterator
from functools import cache

from ktui.language import tr
from ktui.source.lint.operations import operand
from ktui.source.lint.symbols import ITEM_BYTES, TRANSPARENT, Symbol
from ktui.source.lint.trace import Evaluation, Trace
from ktui.source.lint.violations import Rule, Violation

_SELECTIONS = TRANSPARENT | {"either", "where"}
_SUMS = _SELECTIONS | {"Add", "carried", "sum", "reduce_reduce", "max"}
_BOUNDED = ("tanh", "sigmoid", "sin", "cos", "clamp", "min", "log", "unknown")
_FLOAT32_BYTES = 4


def unstable_softmax(trace: Trace) -> Iterator[Violation]:
    """Report an unshifted `exp`, in or over a sum of `exp` that is divided by or logged."""
    in_softmax: set[Symbol] = set()
    for normalisation in trace.of("Div", "log"):
        *numerators, total = normalisation.value.args
        if summed := _summed_exponentials(total):
            in_softmax.update(summed)
            for numerator in numerators:
                in_softmax.update(_terms(numerator))
    message = tr("This softmax does not subtract the maximum, so exp overflows for large inputs.")
    for each in trace.of("exp"):
        if each.value in in_softmax and not _is_shifted(each.value.args[0]):
            yield Violation(Rule.UNSTABLE_SOFTMAX, each.line, message)


def _terms(value: Symbol) -> Iterator[Symbol]:
    """What a value adds up, through masks and through an online softmax's rescaling."""
    pending, seen = [value], set()
    while pending:
        term = pending.pop()
        if term not in seen:
            seen.add(term)
            yield term
            if term.op in _SUMS:
                pending += filter(None, (*term.args, term.update))
            elif term.op == "Mult":
                pending += _scaled(*term.args)


def _scaled(left: Symbol, right: Symbol) -> list[Symbol]:
    """The factor of a product that a mask, or else a rescaling `exp`, is applied to."""
    for ops in (("Lt", "BitAnd"), ("exp",)):
        if left.bare.op in ops or right.bare.op in ops:
            return [each for each in (left, right) if each.bare.op not in ops]
    return []


def _summed_exponentials(total: Symbol) -> list[Symbol]:
    sums = (each for each in _terms(total) if each.op in ("sum", "reduce_reduce", "carried"))
    return [term for each in sums for term in _terms(each) if term.op == "exp"]


def _is_shifted(exponent: Symbol) -> bool:
    """Whether something that could keep an exponent down is done on every branch."""

    @cache
    def is_shifted(value: Symbol) -> bool:
        if value.op in ("either", "where"):
            data = [each for each in value.alternatives if not _is_filler(each)]
            return bool(data) and all(map(is_shifted, data))
        if value.op in TRANSPARENT | {"Add", "Mult", "Div"}:
            return any(map(is_shifted, value.args))
        return _keeps_down(value)

    return is_shifted(exponent)


def _is_filler(value: Symbol) -> bool:
    """Whether a value holds no data, as the -inf of masked elements does."""
    return not value.involves("argument", "load")


def _keeps_down(value: Symbol) -> bool:
    """Whether one operation may bound an exponent from above."""
    if value.op == "Sub":
        return _could_be_maximum(value.args[1])
    if value.op == "fma":
        return value.involves("USub")
    if value.op == "USub":
        return value.involves("load")
    if value.integer is not None:
        return value.integer < 0
    return value.op in _BOUNDED and not _is_filler(value)


def _could_be_maximum(value: Symbol) -> bool:
    """Whether a value may be a maximum. A stored one counts; a minimum or a mean does not."""
    if value.op == "constant":
        return bool(value.detail)
    if value.involves("reduce_max", "max", "reduce_reduce"):
        return True
    return not value.involves("reduce_min", "sum") or value.involves("log")


def low_precision(trace: Trace) -> Iterator[Violation]:
    """Report sums that are kept in a float of fewer than 32 bits."""
    reported = set()
    for variable in trace.of("carried"):
        carried, update = variable.value, variable.value.update
        if update is None or not _accumulates(carried, update):
            continue
        for value in (_origin(carried), update):
            dtype = _narrow(trace, value)
            if dtype and _origin(value).op != "argument":
                reported |= {carried, update}
                yield _narrow_sum(_line_before(trace, value, variable), dtype)
                break
    for total in trace.of("dot", "sum"):
        dtype = _narrow(trace, total.value)
        if dtype and reported.isdisjoint(total.value.args):
            yield _narrow_sum(total.line, dtype)


def _narrow_sum(line: int, dtype: str) -> Violation:
    message = tr("This sum is kept in {dtype}, where small terms are rounded away.", dtype=dtype)
    return Violation(Rule.LOW_PRECISION_ACCUMULATOR, line, message)


def _origin(value: Symbol) -> Symbol:
    """What a sum starts from. For a pointer that a loop advances, it is an argument."""
    while value.op in ("Add", "Sub", "carried", "either"):
        value = value.args[0]
    return value


def _line_before(trace: Trace, value: Symbol, carried: Evaluation) -> int:
    """Where a value was last made. Equal accumulators are one value, made on several lines."""
    earlier = trace.evaluations[: trace.evaluations.index(carried)]
    made = [each for each in earlier if each.value is value]
    own = [each for each in made if each.assigned == carried.value.detail]
    if own:
        return own[-1].line
    return made[-1].line if made else carried.line


def _accumulates(carried: Symbol, update: Symbol) -> bool:
    """Whether a loop's update adds something to the variable that it carries."""
    for part in update.sources(lambda each: each.op in _SELECTIONS | {"Add", "Sub", "carried"}):
        for term in _summands(part):
            if carried in term.sources(lambda each: each.op in _SELECTIONS | {"Mult"}):
                return True
    return False


def _summands(value: Symbol) -> tuple[Symbol, ...]:
    if value.op == "dot":
        return (operand(value, "acc"),)
    return value.args if value.op in ("Add", "Sub", "fma") else ()


def _narrow(trace: Trace, value: Symbol) -> str | None:
    """The name of a float type below float32 that a value may have."""
    floats = (name for name in sorted(trace.dtypes(value)) if "float" in name)
    return next((name for name in floats if ITEM_BYTES[name] < _FLOAT32_BYTES), None)
