"""Where a kernel's data lives, how it moves, and what each barrier protects."""

import math
import re
from dataclasses import dataclass
from itertools import takewhile

from ktui.source.anatomy.actions import Action, Space, Storage
from ktui.source.anatomy.body import Body
from ktui.source.anatomy.syntax import Span, split_arguments

_BYTES = (
    (re.compile(r"\b(?:float4|u?int4|double2)\b"), 16),
    (re.compile(r"\b(?:double|float2|u?int64_t)\b"), 8),
    (re.compile(r"\b(?:float|int|unsigned|uint|u?int32_t|(?:__)?half2)\b"), 4),
    (re.compile(r"half\b|\bbf16\b|half_t\b|bfloat16\b|bfloat16_t\b|\bu?int16_t\b"), 2),
)
_QUALIFIERS = re.compile(r"\b(?:__\w+__(?:\(\w+\))?|alignas\(\w+\)|extern|static|const)(?!\w)|\*")
_BLOCK_BARRIER = re.compile(r"__syncthreads\(|\bsync\(\w*\)")


@dataclass(frozen=True)
class DataBuffer:
    place: Storage
    type: str
    shape: str
    sizes: tuple[int, ...]
    """The extents as numbers, if constants fix all of them."""
    size_bytes: int | None
    is_read: bool
    is_written: bool
    span: Span


@dataclass(frozen=True)
class Guard:
    """A block-wide barrier, and the shared buffers whose accesses it keeps in order."""

    step: Action
    publishes: tuple[str, ...]
    """Written before it and read after it."""
    protects: tuple[str, ...]
    """Read before it and overwritten after it."""


def read_buffers(body: Body) -> tuple[DataBuffer, ...]:
    read = {move.source for step in body.all for move in step.moves}
    written = {move.target for step in body.all for move in step.moves}
    found: dict[Storage, DataBuffer] = {}
    types = {each.name: each.type for each in body.kernel.parameters}
    used = [place for step in body.all for x in step.moves for place in (x.source, x.target)]
    for place in (*(Storage(Space.GLOBAL, name) for name in types), *used):
        if place.space is Space.GLOBAL and place.name and place in used:
            kind = _plain_type(types.get(place.name, ""))
            uses = (place in read, place in written)
            found[place] = DataBuffer(place, kind, "", (), None, *uses, body.kernel.header)
    for step in body.all:
        own = step.declares
        if own and own not in found and (own in used or own.name in body.carried):
            found[own] = _declared(body, step, own, own in read, own in written)
    return tuple(found.values())


def _plain_type(declared: str) -> str:
    return " ".join(_QUALIFIERS.sub(" ", declared).split())


def _declared(
    body: Body, step: Action, place: Storage, is_read: bool, is_written: bool
) -> DataBuffer:
    statement, function = step.statement, step.function
    extents = statement.extents
    shape = "".join(f"[{each}]" for each in extents)
    kind = _plain_type(statement.declared)
    if "make_smem_ptr" in statement.value:
        layout = split_arguments(statement.value.removeprefix("make_tensor"))[-1]
        function, extents = body.program.shape_of(function, layout)
        shape, kind = f"({', '.join(extents)})" * bool(extents), ""
    elif not extents and (member := re.search(r"(?:\.|->)(\w+)$", statement.value)):
        # A pointer to an array in the struct that lays out dynamic shared memory.
        for _, found in body.program.search(rf"\b{member[1]}\s*\[([^\]]+)\]\s*;")[:1]:
            extents, shape = (found[1],), f"[{found[1]}]"
    numbers = [body.program.number(function, each) for each in extents]
    sizes = tuple(filter(None, numbers)) if all(numbers) else ()
    width = next((size for sign, size in _BYTES if sign.search(kind) and "<" not in kind), None)
    total = width * math.prod(sizes) if width and sizes else None
    kind = "" if kind in ("Tensor", "auto") else kind
    return DataBuffer(place, kind, shape, sizes, total, is_read, is_written, statement.span)


def read_guards(body: Body) -> tuple[Guard, ...]:
    return tuple(_guard(body, step) for step in body.all if _is_block_barrier(step))


def _is_block_barrier(step: Action) -> bool:
    return bool(_BLOCK_BARRIER.search(step.statement.text)) and not step.body


def _guard(body: Body, barrier: Action) -> Guard:
    at = body.all.index(barrier)
    loop = next((x for x in body.all[at::-1] if x.statement in barrier.loops[-1:]), None)
    earlier, later = [body.all[:at][::-1]], [body.all[at + 1 :]]
    if loop:
        # Around the loop's back edge, too.
        inner = loop.inner
        cycle = inner[inner.index(barrier) + 1 :] + inner[: inner.index(barrier)]
        earlier.append(cycle[::-1])
        later.append(cycle)
    before, after = (
        [x for path in paths for x in takewhile(lambda each: not _is_block_barrier(each), path)]
        for paths in (earlier, later)
    )
    publishes = set(written(before, Space.SHARED)) & set(read(after, Space.SHARED))
    protects = set(read(before, Space.SHARED)) & set(written(after, Space.SHARED))
    names = written(body.all, Space.SHARED)
    return Guard(
        barrier,
        tuple(each for each in names if each in publishes),
        tuple(each for each in names if each in protects),
    )


def read(steps: list[Action], space: Space) -> tuple[str, ...]:
    return tuple(dict.fromkeys(x.name for step in steps for x in step.reads(space) if x.name))


def written(steps: list[Action], space: Space) -> tuple[str, ...]:
    return tuple(dict.fromkeys(x.name for step in steps for x in step.writes(space) if x.name))
