"""What is known of one kernel: the operations in its body, and how the host launches it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from ktui.source.lint.arguments import Launches
from ktui.source.lint.polynomial import Expansions
from ktui.source.lint.symbols import ITEM_BYTES, Symbol

LOADS = ("load",)
STORES = ("store", "atomic")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One evaluation of an expression, with the loops and conditions around it."""

    value: Symbol
    node: ast.expr | ast.stmt
    loops: tuple[Symbol, ...]
    conditions: tuple[Symbol, ...]
    assigned: str
    """The variable that its statement assigns, if any."""

    @property
    def line(self) -> int:
        return self.node.lineno


@dataclass
class Trace:
    function: ast.FunctionDef
    launches: Launches
    steps: list[Evaluation] = field(default_factory=list)
    expand: Expansions = field(default_factory=Expansions)

    def of(self, *ops: str) -> list[Evaluation]:
        return [step for step in self.steps if step.value.op in ops]

    def first(self, value: Symbol) -> Evaluation | None:
        return next((step for step in self.steps if step.value is value), None)

    @property
    def is_kernel(self) -> bool:
        """Whether the host launches it, here or elsewhere. Otherwise other files may inline it."""
        return self.launches.are_seen or bool(self.of("program_id"))

    def extents(self) -> Iterator[tuple[Evaluation, Symbol]]:
        """The size of each axis of each block that the kernel makes."""
        for step in self.of("arange", "zeros", "full", "make_block_ptr"):
            yield from ((step, extent) for extent in step.value.shape if extent)

    def numbers(self, value: Symbol) -> set[int]:
        """The integers that a value is known to take."""
        found = (value.evaluate(each.values) for each in self.launches.configurations)
        return {number for number in found if number is not None}

    def dtypes(self, value: Symbol) -> set[str]:
        """The element types that a value is known to take."""
        if value.dtype is None:
            return set()
        found = set()
        for each in value.dtype.sources(lambda each: each.op in ("either", "variable")):
            if each.op == "dtype":
                found.add(each.detail)
            elif each.name:
                found |= {given.value for given in self.launches.given(each.name)}
        return {name for name in ITEM_BYTES if name in found}
