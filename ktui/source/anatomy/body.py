"""One kernel's steps, and the questions that detectors and lessons ask about them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ktui.source.anatomy.actions import (
    Action,
    ActionKind,
    Space,
    flatten,
    is_matrix_product,
    read_steps,
)
from ktui.source.anatomy.call_graph import CallGraph
from ktui.source.anatomy.syntax import Function, Shape, Span, Statement, names_in

BLOCK_ID = re.compile(r"blockIdx|program_id|block_rank|this_grid")
THREAD_ID = re.compile(r"threadIdx|thread_rank|canonical_warp\w*|laneid")
GRID_SIZE = re.compile(r"gridDim|num_programs|(?i:\bnum_?sms?\b|\bsm_count\b)")
_PRODUCT_WEIGHT = 20


@dataclass(frozen=True, eq=False)
class Body:
    program: CallGraph
    kernel: Function

    @cached_property
    def steps(self) -> tuple[Action, ...]:
        return read_steps(self.program, self.kernel)

    @cached_property
    def all(self) -> list[Action]:
        return list(flatten(self.steps))

    @cached_property
    def products(self) -> list[Action]:
        """Matrix products, at the innermost call that the source shows."""
        return _products(self.all)

    @cached_property
    def main_loop(self) -> Action | None:
        """The loop with most of the work. A loop over a block's output tiles is looked into."""
        loops = [x for x in self.all if x.is_loop and _works(x) and not self.is_tile_loop(x)]
        return max(loops, key=lambda each: weight(each.inner), default=None)

    @cached_property
    def in_loop(self) -> list[Action]:
        return self.main_loop.inner if self.main_loop else []

    @cached_property
    def before_loop(self) -> list[Action]:
        return self.all[: self.all.index(self.main_loop)] if self.main_loop else []

    @cached_property
    def after_loop(self) -> list[Action]:
        """What follows the main loop, without any other copy of that loop."""
        if self.main_loop is None:
            return []
        loops = [x for x in self.all if x.is_loop and _products(x.inner) and self._is_beside(x)]
        end = max(self.all.index(each.inner[-1]) for each in (self.main_loop, *loops))
        return self.all[end + 1 :]

    def _is_beside(self, loop: Action) -> bool:
        return self.main_loop is not None and loop.statement not in self.main_loop.within

    @cached_property
    def carried(self) -> tuple[str, ...]:
        """The data that one iteration of the main loop hands to the next."""
        loop = self.main_loop
        own = [each for each in self.in_loop if loop and each.function is loop.function]
        fresh: set[str] = set()
        used: set[str] = set()
        found = []
        for step in own:
            statement = step.statement
            used.update(set(names_in(statement.value)) - fresh)
            if statement.operator not in ("", "="):
                used.update(set(statement.targets) - fresh)
            if step.role in (ActionKind.COMPUTE, ActionKind.CALL):
                found += [x for x in statement.targets if x in used and not statement.declared]
            fresh.update(statement.targets)
        found += filter(None, map(accumulator, self.in_loop))
        shared = {place.name for step in self.all for place in step.writes(Space.SHARED)}
        return tuple(name for name in dict.fromkeys(found) if name not in shared)

    @cached_property
    def roles(self) -> tuple[Action, list[Action], list[Action]] | None:
        """A branch that makes some warps producers and others consumers, with the two sides."""
        for step in self.all:
            if step.statement.shape is Shape.BRANCH and self.depends(step, THREAD_ID):
                arms = [list(flatten(step.body)), list(flatten(step.otherwise))]
                for loads, computes in (arms, arms[::-1]):
                    is_loading = any(x.reads(Space.GLOBAL) and x.loops != step.loops for x in loads)
                    if is_loading and not _products(loads) and _products(computes):
                        return step, loads, computes
        return None

    def is_tile_loop(self, step: Action) -> bool:
        """Whether a block takes one piece of output after another in this loop."""
        bounds = step.statement.range
        is_scheduled = step.is_loop and bounds is None and self.depends(step, BLOCK_ID)
        is_scheduled &= bool(step.statement.calls)
        if not is_scheduled and not (bounds and self.depends(step, GRID_SIZE, bounds.step)):
            return False
        return any(each.is_loop and _works(each) for each in step.inner)

    def depends(self, step: Action, on: re.Pattern[str], expression: str | None = None) -> bool:
        text = step.statement.value if expression is None else expression
        return bool(on.search(self.program.sources_of(step.function, text)))

    def matching(self, pattern: str, steps: Iterable[Action] | None = None) -> list[Action]:
        chosen = self.all if steps is None else steps
        return [each for each in chosen if re.search(pattern, each.statement.text)]

    def number(self, step: Action, expression: str) -> int | None:
        return self.program.number(step.function, expression)

    def trips(self, step: Action, loop: Statement) -> int | None:
        """How often a loop around `step` runs, where constants fix that."""
        bounds = loop.range
        parts = (bounds.start, bounds.stop, bounds.step) if bounds else ("",) * 3
        start, stop, stride = (self.number(step, each) for each in parts)
        if start is None or stop is None or not stride or "<=" in loop.value:
            return None
        return len(range(start, stop, stride))


def accumulator(step: Action) -> str:
    """What a C++ matrix product or multiply-add sums into."""
    statement = step.statement
    if step.function.is_python or step.callee:
        return ""
    if is_matrix_product(statement):
        call = statement.calls[0]
        position = {"mma_sync": 0, "asm": 1}.get(call.short_name, len(call.arguments) - 1)
        return (*names_in(" ".join(call.arguments[position:])), "")[0]
    is_sum = statement.operator == "+=" and "*" in statement.value and bool(statement.accesses)
    return statement.target if is_sum and step.role is ActionKind.COMPUTE and step.loops[1:] else ""


def weight(steps: Iterable[Action]) -> int:
    steps = list(steps)
    work = sum(each.role not in (ActionKind.SETUP, ActionKind.CONTROL) for each in steps)
    sums = any(accumulator(each) for each in steps)
    return work + _PRODUCT_WEIGHT * (len(_products(steps)) + sums)


def spans(steps: Iterable[Action]) -> list[Span]:
    return [site(each).span for each in steps]


def site(step: Action) -> Statement:
    """The statement to show. For inline assembly that is the kernel's call of its wrapper."""
    calls = (each for each in step.within if each.shape is Shape.SIMPLE)
    is_assembly = any(call.name == "asm" for call in step.statement.calls)
    return next(calls, step.statement) if is_assembly else step.statement


def extent(step: Action) -> Span:
    """A loop or a branch from its header to its last statement."""
    span = step.statement.span
    own = [each.statement.span.last for each in step.inner if each.function is step.function]
    return Span(span.file, span.first, max([span.last, *own]))


def _products(steps: Iterable[Action]) -> list[Action]:
    found = [each for each in steps if is_matrix_product(each.statement)]
    return [x for x in found if not any(is_matrix_product(y.statement) for y in x.inner)]


def _works(loop: Action) -> bool:
    inner = loop.inner
    computes = any(each.role is ActionKind.COMPUTE for each in inner)
    return bool(_products(inner)) or (computes and any(x.reads(Space.GLOBAL) for x in inner))
