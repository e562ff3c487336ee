"""An operator's tensors as the profiler lists them, and the work that a model makes of them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, repeat

from ktui.language import tr

_NAMED_BITS = {"FLOAT": 32, "INT": 32, "UINT": 32, "DOUBLE": 64, "HALF": 16, "BOOL": 8}
_SIZED_TYPE = re.compile(r"(?:Q?U?INT|(?:HI|B)?FLOAT|[BH]F|FP|COMPLEX)(\d{1,3})(?:_\w+)?")
_SHAPE = re.compile(r"\d{1,12}(?:,\d{1,12}){0,9}")
_DECORATION = re.compile(r"""["'\s]""")


class Unmodelled(Exception):
    """An operator whose work cannot be told from its row. The message is the reason."""


@dataclass(frozen=True)
class Tensor:
    """An input or an output of an operator."""

    shape: tuple[int, ...]
    """Empty for a scalar, and for an optional input that was not given."""
    dtype: str
    layout: str

    @property
    def elements(self) -> int:
        return math.prod(self.shape) if self.shape else 0

    @property
    def bits(self) -> int:
        """The width of an element. Raises `Unmodelled` for an unknown data type."""
        if sized := _SIZED_TYPE.fullmatch(self.dtype):
            return int(sized[1])
        if self.dtype not in _NAMED_BITS:
            raise Unmodelled(tr("the data type “{dtype}” is unknown", dtype=self.dtype))
        return _NAMED_BITS[self.dtype]

    @property
    def bytes(self) -> int:
        # An input that was not given has no data type either.
        return self.bytes_of(self.elements) if self.elements else 0

    def bytes_of(self, elements: int) -> int:
        """The size of that many of its elements, rounded up to a byte."""
        return (elements * self.bits + 7) // 8

    @property
    def is_fractal(self) -> bool:
        """Whether it is stored in the cube's tiles, as in FRACTAL_NZ."""
        return self.layout.startswith("FRACTAL") and len(self.shape) >= 4

    def __str__(self) -> str:
        return f"[{','.join(map(str, self.shape))}]"


def bytes_in(tensors: Iterable[Tensor]) -> int:
    """The size of these tensors together."""
    return sum(tensor.bytes for tensor in tensors)


def parse_tensors(shapes: str, dtypes: str, layouts: str) -> tuple[Tensor, ...]:
    """The tensors of three cells, in each of which a semicolon ends a tensor."""
    each_dtype = chain(_slots(dtypes), repeat("N/A"))
    each_layout = chain(_slots(layouts), repeat("ND"))
    return tuple(
        Tensor(_shape(shape), dtype.removeprefix("DT_").rstrip("_"), layout.removeprefix("FORMAT_"))
        for shape, dtype, layout in zip(_slots(shapes), each_dtype, each_layout, strict=False)
    )


def _slots(cell: str) -> list[str]:
    text = _DECORATION.sub("", cell).upper()
    return [] if text in ("", "N/A") else text.split(";")


def _shape(text: str) -> tuple[int, ...]:
    if text and not _SHAPE.fullmatch(text):
        raise Unmodelled(tr("“{text}” is not a fixed shape", text=text[:40]))
    return tuple(map(int, text.split(","))) if text else ()


@dataclass(frozen=True)
class Operator:
    """An operator's type and tensors."""

    type: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    def input(self, index: int) -> Tensor:
        """The input at `index`. Raises `Unmodelled` if it has no shape."""
        if index >= len(self.inputs) or not self.inputs[index].shape:
            raise Unmodelled(tr("input {number} has no shape", number=index + 1))
        return self.inputs[index]

    @property
    def output(self) -> Tensor:
        """The first output. Raises `Unmodelled` if it has no shape."""
        if not self.outputs or not self.outputs[0].shape:
            raise Unmodelled(tr("the output has no shape"))
        return self.outputs[0]

    @property
    def bytes(self) -> int:
        """The bytes moved if every input is read once and every output written once."""
        return bytes_in(self.inputs + self.outputs)


@dataclass(frozen=True, kw_only=True)
class Work:
    """The arithmetic and the traffic that an operator needs."""

    flops: int
    bytes: int
    operand_bits: int | None = None
    """Of the wider operand of a multiplication, which sets the cube's rate."""
    mnk: tuple[int, int, int] | None = None
    is_ceiling: bool = False


def mismatch(a: Tensor, b: Tensor, result: Tensor) -> Unmodelled:
    """The error for operands whose shapes do not give the result's."""
    return Unmodelled(tr("{a} and {b} do not multiply to {result}", a=a, b=b, result=result))
