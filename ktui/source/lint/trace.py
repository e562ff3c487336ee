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
        """The line that the expression starts on."""
        return self.node.lineno


@dataclass
class Trace:
    """The expressions that one kernel evaluates, in order, and how it is launched."""

    function: ast.FunctionDef
    launches: Launches
    evaluations: list[Evaluation] = field(default_factory=list)
    expand: Expansions = field(default_factory=Expansions)

    def of(self, *ops: str) -> list[Evaluation]:
        """The evaluations of these operations."""
        return [each for each in self.evaluations if each.value.op in ops]

    def first(self, value: Symbol) -> Evaluation | None:
        """The first evaluation that gave a value."""
        return next((each for each in self.evaluations if each.value is value), None)

    @property
    def is_kernel(self) -> bool:
        """Whether the host launches it, here or elsewhere. Otherwise other files may inline it."""
        return self.launches.are_seen or bool(self.of("program_id"))

    def extents(self) -> Iterator[tuple[Evaluation, Symbol]]:
        """The size of each axis of each block that the kernel makes."""
        for each in self.of("arange", "zeros", "full", "make_block_ptr"):
            yield from ((each, extent) for extent in each.value.shape if extent)

    def numbers(self, value: Symbol) -> set[int]:
        """The integers that a value is known to take."""
        found = (value.evaluate(each.values) for each in self.launches.configurations)
        return {number for number in found if number is not None}

    def dtypes(self, value: Symbol) -> set[str]:
        """The element types that a value is known to take."""
        if value.dtype is None:
            return set()
        found: set[object] = set()
        for each in value.dtype.sources(lambda each: each.op in ("either", "variable")):
            if each.op == "dtype":
                found.add(each.detail)
            elif each.name:
                found |= {given.value for given in self.launches.given(each.name)}
        return {name for name in ITEM_BYTES if name in found}
