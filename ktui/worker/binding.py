"""Which of a case's tensors and numbers each parameter of a launcher takes. See docs/cuda.md."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum

from ktui.cuda.signature import CppParameter
from ktui.language import tr

_ELEMENTS = {
    r"float[1-4]?|cutlass::tfloat32_t": ("float32",),
    r"double[1-4]?(?:_\d+a)?": ("float64",),
    r"__half2?|_Float16|cutlass::half_t": ("float16",),
    r"__nv_bfloat162?|cutlass::bfloat16_t": ("bfloat16",),
    r"__nv_fp8(?:x[24])?_e4m3|cutlass::float_e4m3_t": ("float8_e4m3fn",),
    r"__nv_fp8(?:x[24])?_e5m2|cutlass::float_e5m2_t": ("float8_e5m2",),
    r"bool": ("bool", "uint8", "int8"),
}
_PAIRS = {"complex64": "float32", "complex128": "float64"}
_INTEGER = re.compile(r"(?:(?:unsigned|signed|char|short|long|int)\b ?)+")


class ArgumentKind(IntEnum):
    """What a launcher's parameter takes, numbered as in `bridge.h`."""

    OTHER = 0
    POINTER = 1
    STREAM = 2
    INTEGER = 3
    REAL = 4


_NUMBER_KINDS = (ArgumentKind.INTEGER, ArgumentKind.REAL)


@dataclass(frozen=True)
class Slot:
    """A parameter. For a pointer, `type` and `is_const` are of what it points at."""

    declared: CppParameter
    kind: ArgumentKind
    type: str
    is_const: bool
    size: int


class BufferRole(Enum):
    """What a kernel does with a tensor."""

    READ = "read"
    IN_PLACE = "in place"
    OUTPUT = "output"


@dataclass(frozen=True)
class Buffer:
    """A tensor that a pointer can take.

    `index` counts the inputs' leaves, then the outputs. An input of None has no dtype.
    """

    name: str
    index: int
    role: BufferRole
    dtype: str | None
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        kind = f"{self.dtype}{list(self.shape)}" if self.dtype else "None"
        return f"{self.name} {kind}" + (" IN_PLACE" if self.role is BufferRole.IN_PLACE else "")


@dataclass(frozen=True)
class Number:
    """A number that a parameter can take.

    One that is an input has its `index`, and is read anew for each call.
    """

    name: str
    value: float
    index: int | None = None


@dataclass(frozen=True)
class Offer:
    """All that a case has to give. Of two numbers with one name, the first is taken."""

    buffers: tuple[Buffer, ...]
    numbers: tuple[Number, ...]

    def __str__(self) -> str:
        numbers = dict.fromkeys(f"{each.name}={each.value}" for each in self.numbers)
        return tr(
            "Tensors on offer: {tensors}.\nNumbers on offer: {numbers}.",
            tensors=", ".join(map(str, self.buffers)) or tr("none"),
            numbers=", ".join(numbers) or tr("none"),
        )


class Mismatch(Exception):
    """The launcher does not fit the case."""


def bind(slots: Sequence[Slot], offer: Offer) -> list[Buffer | Number | None]:
    """Return what each slot takes, which is None for a stream. Raises Mismatch if one cannot."""
    for slot in slots:
        if slot.kind is ArgumentKind.OTHER:
            text = slot.declared.text
            raise Mismatch(tr("`{text}` is not a pointer, a number or a stream.", text=text))
    pointer_slots = [slot for slot in slots if slot.kind is ArgumentKind.POINTER]
    number_slots = [slot for slot in slots if slot.kind in _NUMBER_KINDS]
    pointers = iter(_pointers(pointer_slots, offer.buffers))
    numbers = _numbers(number_slots, offer.numbers)
    sources: Mapping[ArgumentKind, Iterator[Buffer | Number]] = {
        ArgumentKind.POINTER: pointers,
        ArgumentKind.INTEGER: numbers,
        ArgumentKind.REAL: numbers,
    }
    return [
        None if slot.kind is ArgumentKind.STREAM else next(sources[slot.kind]) for slot in slots
    ]


def _pointers(slots: list[Slot], buffers: Sequence[Buffer]) -> Sequence[Buffer]:
    if len(slots) != len(buffers):
        buffers = [each for each in buffers if each.dtype]
    if len(slots) != len(buffers):
        raise Mismatch(
            tr(
                "its pointers number {pointers}, and the tensors {tensors}.",
                pointers=len(slots),
                tensors=len(buffers),
            )
        )
    faults = []
    for order in (_by_name(slots, buffers), _by_constness(slots, buffers), buffers):
        if order is None:
            continue
        misfits = [misfit for misfit in map(_misfit, slots, order) if misfit]
        if not misfits:
            return order
        faults.append(misfits[0])
    raise Mismatch(faults[0])


def _plain(name: str) -> str:
    return name.casefold().removeprefix("d_")


def _by_name(slots: list[Slot], buffers: Sequence[Buffer]) -> list[Buffer] | None:
    inputs = [each for each in buffers if each.role is not BufferRole.OUTPUT]
    named = {_plain(each.name): each for each in inputs}
    names = [_plain(slot.declared.name) for slot in slots]
    if len(named) != len(inputs) or any(names.count(name) != 1 for name in named):
        return None
    outputs = (each for each in buffers if each.role is BufferRole.OUTPUT)
    order = [named.get(name) or next(outputs) for name in names]
    # In `axpy(const float* x, const float* z, float* y)` the name y is a coincidence.
    return None if any(map(_is_forbidden, slots, order)) else order


def _by_constness(slots: list[Slot], buffers: Sequence[Buffer]) -> list[Buffer] | None:
    read = [each for each in buffers if each.role is BufferRole.READ]
    written = [each for each in buffers if each.role is not BufferRole.READ]
    if sum(slot.is_const for slot in slots) != len(read):
        return None
    return [(read if slot.is_const else written).pop(0) for slot in slots]


def _is_forbidden(slot: Slot, buffer: Buffer) -> bool:
    return slot.is_const and buffer.role is not BufferRole.READ


def _misfit(slot: Slot, buffer: Buffer) -> str | None:
    values = {"text": slot.declared.text, "tensor": buffer}
    if _is_forbidden(slot, buffer):
        return tr("`{text}` is const, but would take {tensor}, which is written.", **values)
    if buffer.dtype and not _points_at(slot.type, buffer.dtype):
        return tr("`{text}` points at {type}, but would take {tensor}.", type=slot.type, **values)
    return None


def _points_at(element: str, dtype: str) -> bool:
    """A type that is not known here, such as `void` or a struct, is left for the gate to judge."""
    for pattern, dtypes in _ELEMENTS.items():
        if re.fullmatch(pattern, element):
            return _PAIRS.get(dtype, dtype) in dtypes
    if not _INTEGER.fullmatch(element):
        return True
    widths = {"char": "8", "short": "16", "long": "64"}
    bits = next((bits for word, bits in widths.items() if word in element), "32")
    # Bytes and unsigned words are also how raw fp8 and bf16 are passed.
    is_raw = bits == "8" or "unsigned" in element
    stated = re.search(r"\d+", dtype)
    dtype_bits = stated[0] if stated else "8"  # Only bool has no width in its name.
    return dtype_bits == bits and (is_raw or "float" not in dtype)


def _numbers(slots: list[Slot], offered: Sequence[Number]) -> Iterator[Number]:
    named = [_named(slot.declared.name, offered) for slot in slots]
    taken = {each.name for each in named if each}
    left = (each for each in offered if each.index is not None and each.name not in taken)
    for slot, found in zip(slots, named, strict=True):
        default = slot.declared.default
        number = found or next(left, None if default is None else Number("", default))
        if number is None:
            raise Mismatch(
                tr(
                    "nothing is named like `{text}`. Rename it, or add to the spec: {form}",
                    text=slot.declared.text,
                    form=f'def scalars(**case): return {{"{slot.declared.name or "n"}": ...}}',
                )
            )
        _require_room(slot, number.value)
        yield number


def _named(name: str, offered: Sequence[Number]) -> Number | None:
    exact = (each for each in offered if each.name == name)
    loose = (each for each in offered if each.name.casefold() == name.casefold())
    return next(exact, None) or next(loose, None)


def _require_room(slot: Slot, value: float) -> None:
    """C++ would cut the value short without a word."""
    if slot.kind is not ArgumentKind.INTEGER:
        return
    bits = 8 * slot.size
    lowest = 0 if "unsigned" in slot.type else -(1 << (bits - 1))
    fits = lowest <= value < lowest + (1 << bits) and value % 1 == 0
    if not fits:
        raise Mismatch(tr("`{text}` cannot hold {value}.", text=slot.declared.text, value=value))
