"""Block sizes that Triton cannot compile."""

from collections.abc import Callable, Iterator

from ktui.language import tr
from ktui.source.lint.symbols import ARITHMETIC, Symbol
from ktui.source.lint.trace import Trace
from ktui.source.lint.violations import Rule, Violation


def not_constexpr(trace: Trace) -> Iterator[Violation]:
    """Report each value that sizes a block but is known only at run time."""
    seen = set()
    for made, extent in trace.extents():
        for each in _inputs(extent):
            if _is_run_time(trace, each) and each not in seen:
                seen.add(each)
                message = tr(
                    "The block size depends on {name}, which is not a tl.constexpr.",
                    name=each.name or f"tl.{each.op}",
                )
                yield Violation(Rule.BLOCK_NOT_CONSTEXPR, made.line, message)


def _is_run_time(trace: Trace, value: Symbol) -> bool:
    if value.op == "argument":
        return trace.is_kernel  # A helper's callers may pass it constants.
    return value.op in ("variable", "load", "program_id")


def _inputs(extent: Symbol) -> Iterator[Symbol]:
    return extent.sources(lambda each: each.op in ARITHMETIC)


def not_power_of_two(trace: Trace) -> Iterator[Violation]:
    """Report each block size that is known, and is no power of two."""
    for line, size in sizes_where(trace, lambda size: size > 0 and size.bit_count() != 1):
        message = tr("The block size {size} is not a power of two.", size=size)
        yield Violation(Rule.BLOCK_NOT_POWER_OF_TWO, line, message)


def sizes_where(trace: Trace, is_wrong: Callable[[int], bool]) -> Iterator[tuple[int, int]]:
    """Wrong block sizes, each with its line: where the number is given, if it is used as it is."""
    seen = set()
    for made, extent in trace.extents():
        if extent in seen:
            continue
        seen.add(extent)
        for configuration in trace.launches.configurations:
            size = extent.evaluate(configuration.values)
            if size is not None and is_wrong(size):
                given = configuration.given.get(extent.name)
                line = given.line if given else made.line
                yield line, size
