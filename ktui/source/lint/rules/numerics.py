"""Arithmetic that overflows, or that loses its precision."""

from collections.abc import Iterator
from functools import cache

from ktui.language import tr
from ktui.source.lint.symbols import ITEM_BYTES, TRANSPARENT, Symbol
from ktui.source.lint.trace import Evaluation, Trace
from ktui.source.lint.violations import Rule, Violation

_SELECTIONS = TRANSPARENT | {"either", "where"}
_SUMS = _SELECTIONS | {"Add", "carried", "sum", "reduce_reduce", "max"}
_BOUNDED = ("tanh", "sigmoid", "sin", "cos", "clamp", "min", "log", "unknown")


def unstable_softmax(trace: Trace) -> Iterator[Violation]:
    """An `exp` of unshifted values, in or over a sum of `exp` that is divided by or logged."""
    unshifted = set()
    for step in trace.of("Div", "log"):
        *numerators, total = step.value.args
        if summed := _summed_exponentials(total):
            above = [each for value in numerators for each in _terms(value) if each.op == "exp"]
            unshifted |= {each for each in (*summed, *above) if not _is_shifted(each.args[0])}
    message = tr("This softmax does not subtract the maximum, so exp overflows for large inputs.")
    for step in trace.of("exp"):
        if step.value in unshifted:
            yield Violation(Rule.UNSTABLE_SOFTMAX, step.line, message)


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
            branches = value.args[value.op == "where" :]
            data = [each for each in branches if not _is_filler(each)]
            return bool(data) and all(map(is_shifted, data))
        if value.op in TRANSPARENT | {"Add", "Mult", "Div"}:
            return any(map(is_shifted, value.args))
        return _keeps_down(value)

    return is_shifted(exponent)


def _is_filler(value: Symbol) -> bool:
    """As the -inf of masked elements."""
    return not value.involves("argument", "load")


def _keeps_down(value: Symbol) -> bool:
    if value.op == "Sub":
        return _could_be_maximum(value.args[1])
    if value.op == "fma":
        return value.involves("USub")
    if value.op == "USub":
        return value.involves("load")
    return (value.op in _BOUNDED and not _is_filler(value)) or (value.integer or 0) < 0


def _could_be_maximum(value: Symbol) -> bool:
    """One that an earlier kernel stored counts. A minimum or a mean does not."""
    if value.op == "constant":
        return bool(value.detail)
    if value.involves("reduce_max", "max", "reduce_reduce"):
        return True
    return not value.involves("reduce_min", "sum") or value.involves("log")


def low_precision(trace: Trace) -> Iterator[Violation]:
    def finding(line: int, dtype: str) -> Violation:
        message = tr(
            "This sum is kept in {dtype}, where small terms are rounded away.", dtype=dtype
        )
        return Violation(Rule.LOW_PRECISION_ACCUMULATOR, line, message)

    reported = set()
    for step in trace.of("carried"):
        update = step.value.update
        if update is None or not _accumulates(step.value, update):
            continue
        for value in (_origin(step.value), update):
            if (dtype := _narrow(trace, value)) and _origin(value).op != "argument":
                reported |= {step.value, update}
                yield finding(_line_before(trace, value, step), dtype)
                break
    for step in trace.of("dot", "sum"):
        if (dtype := _narrow(trace, step.value)) and reported.isdisjoint(step.value.args):
            yield finding(step.line, dtype)


def _origin(value: Symbol) -> Symbol:
    """What a sum starts from. For a pointer that a loop advances, it is an argument."""
    while value.op in ("Add", "Sub", "carried", "either"):
        value = value.args[0]
    return value


def _line_before(trace: Trace, value: Symbol, carried: Evaluation) -> int:
    """Where a value was last made. Equal accumulators are one value, made on several lines."""
    made = [step for step in trace.steps[: trace.steps.index(carried)] if step.value is value]
    own = [step for step in made if step.assigned == carried.value.detail]
    return (own or made or [carried])[-1].line


def _accumulates(carried: Symbol, update: Symbol) -> bool:
    parts = update.sources(lambda each: each.op in _SELECTIONS | {"Add", "Sub", "carried"})
    for each in parts:
        terms = {"Add": each.args, "Sub": each.args, "dot": each.args[2:3], "fma": each.args}
        for term in terms.get(each.op, ()):
            if carried in term.sources(lambda each: each.op in _SELECTIONS | {"Mult"}):
                return True
    return False


def _narrow(trace: Trace, value: Symbol) -> str | None:
    floats = (name for name in sorted(trace.dtypes(value)) if "float" in name)
    return next((name for name in floats if ITEM_BYTES[name] < 4), None)
