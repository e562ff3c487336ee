"""Symbolic values: what a kernel computes, as a graph of operations."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

ITEM_BYTES = {
    **dict.fromkeys(("float64", "int64", "uint64"), 8),
    **dict.fromkeys(("float32", "int32", "uint32"), 4),
    **dict.fromkeys(("float16", "bfloat16", "int16", "uint16"), 2),
    **dict.fromkeys(("float8e4nv", "float8e4b8", "float8e4b15", "float8e5", "float8e5b16"), 1),
    **dict.fromkeys(("int8", "uint8", "int1"), 1),
}
# Shifts and powers are capped, so that no source can make the lint compute a huge number.
_WORD_BITS = 64
ARITHMETIC: dict[str, Callable[..., int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "USub": operator.neg,
    "FloorDiv": lambda size, divisor: size // divisor if divisor else 0,
    "Mod": lambda size, divisor: size % divisor if divisor else 0,
    "LShift": lambda value, bits: value << _capped(bits),
    "RShift": lambda value, bits: value >> max(bits, 0),
    "Pow": lambda base, power: base ** _capped(power) if base.bit_length() <= _WORD_BITS else 0,
    "cdiv": lambda size, divisor: -(-size // divisor) if divisor else 0,
    "next_power_of_2": lambda size: 1 << (size - 1).bit_length(),
    "min": min,
    "max": max,
}
# These give their first argument's numbers back, in another type, shape or place.
TRANSPARENT = frozenset(
    {
        *("to", "variable", "index", "expand_dims", "broadcast_to", "reshape", "view", "ravel"),
        *("trans", "permute", "multiple_of", "max_contiguous", "max_constancy"),
    }
)


def _capped(exponent: int) -> int:
    return min(max(exponent, 0), _WORD_BITS)


@dataclass(eq=False, repr=False)
class Symbol:
    """A value in a kernel, as the result of `op` on `args`.

    A tracer makes equal expressions once, so `is` compares them.
    `op` is a Triton function's name, an `ast` operator's, or one of:

    - constant: the Python value `detail`
    - constexpr, argument: the kernel's parameter named `detail`
    - variable: a compile-time number that was assigned without `tl.constexpr`
    - pass: how many passes a loop over range(*args) has made
    - carried: a variable that enters a loop as args[0], and is `update` after each pass
    - either: one of `args`, depending on a branch
    """

    op: str
    args: tuple["Symbol", ...] = ()
    detail: object = None
    shape: tuple["Symbol | None", ...] = ()
    """Each axis's extent, or None for 1. Empty for scalars, and where the shape is unknown."""
    dtype: "Symbol | None" = None
    update: "Symbol | None" = None

    @property
    def integer(self) -> int | None:
        """Its value, if it is an integer constant."""
        return self.detail if self.op == "constant" and type(self.detail) is int else None

    @property
    def is_none(self) -> bool:
        """Whether it is None, which also stands for an argument that was left out."""
        return self.op == "constant" and self.detail is None

    @property
    def name(self) -> str:
        """The name of a parameter or a variable, or ""."""
        return str(self.detail) if self.op in ("constexpr", "argument", "variable") else ""

    @property
    def alternatives(self) -> tuple["Symbol", ...]:
        """What a `where` or an `either` chooses from. Of any other operation, its arguments."""
        return self.args[1:] if self.op == "where" else self.args

    @property
    def bare(self) -> "Symbol":
        """The value without conversions, reshaping and hints."""
        value = self
        while value.op in TRANSPARENT and value.args:
            value = value.args[0]
        return value

    def sources(self, through: Callable[["Symbol"], bool] = lambda _: True) -> Iterator["Symbol"]:
        """This value and what it is computed from, looking inside those that `through` accepts."""
        pending, seen = [self], {self}
        while pending:
            value = pending.pop()
            yield value
            if through(value):
                for source in (*value.args, value.update):
                    if source and source not in seen:
                        seen.add(source)
                        pending.append(source)

    def involves(self, *ops: str) -> bool:
        """Whether any of these operations goes into it."""
        return any(source.op in ops for source in self.sources())

    def evaluate(self, given: Mapping[str, object]) -> int | None:
        """The integer that this is, when parameters have the `given` values."""
        value = self.bare
        if value.op in ARITHMETIC:
            return calculate(value.op, (each.evaluate(given) for each in value.args))
        found = given.get(value.name) if value.name else value.integer
        return found if type(found) is int else None


def calculate(op: str, operands: Iterable[object]) -> int | None:
    """Apply an `ARITHMETIC` operation. None unless it gets as many integers as it takes."""
    numbers = list(operands)
    if not all(type(each) is int for each in numbers):
        return None
    try:
        return ARITHMETIC[op](*numbers)
    except TypeError:
        return None


def broadcast(values: Iterable[Symbol]) -> tuple[Symbol | None, ...]:
    """The shape that these values have together, by NumPy's rules."""
    shapes = [value.shape for value in values]
    rank = max(map(len, shapes), default=0)
    padded = [(None,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(next(filter(None, axis), None) for axis in zip(*padded, strict=True))
