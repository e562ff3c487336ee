"""Where a kernel's data lives, how it moves, and what each barrier protects."""

import math
import re
from dataclasses import dataclass
from itertools import takewhile

from ktui.source.anatomy.actions import Action, Space, Storage
from ktui.source.anatomy.body import Body
from ktui.source.anatomy.syntax import Span, distinct, split_arguments

_ITEM_BYTES = (
    (re.compile(r"\b(?:float4|u?int4|double2)\b"), 16),
    (re.compile(r"\b(?:double|float2|u?int64_t)\b"), 8),
    (re.compile(r"\b(?:float|int|unsigned|uint|u?int32_t|(?:__)?half2)\b"), 4),
    (re.compile(r"half\b|\bbf16\b|half_t\b|bfloat16\b|bfloat16_t\b|\bu?int16_t\b"), 2),
)
_QUALIFIERS = re.compile(r"\b(?:__\w+__(?:\(\w+\))?|alignas\(\w+\)|extern|static|const)(?!\w)|\*")
_BLOCK_BARRIER = re.compile(r"__syncthreads\(|\bsync\(\w*\)")


@dataclass(frozen=True)
class DataBuffer:
    """An array that a kernel uses, with its type and shape as written."""

    place: Storage
    type: str
    shape: str
    sizes: tuple[int, ...]
    """The extents as numbers, if constants fix all of them."""
    size_bytes: int | None
    is_read: bool
    is_written: bool
    span: Span

    @property
    def label(self) -> str:
        """Its name and shape, such as `tile[BM][BK]`."""
        return self.place.name + self.shape


@dataclass(frozen=True)
class Guard:
    """A block-wide barrier, and the shared buffers whose accesses it keeps in order."""

    action: Action
    publishes: tuple[str, ...]
    """Written before it and read after it."""
    protects: tuple[str, ...]
    """Read before it and overwritten after it."""


def read_buffers(body: Body) -> tuple[DataBuffer, ...]:
    """Read the arrays that a kernel uses: global ones first, in the order of its parameters."""
    moves = [move for action in body.all for move in action.moves]
    sources, targets = {move.source for move in moves}, {move.target for move in moves}
    used = [place for move in moves for place in (move.source, move.target)]
    types = {each.name: _plain_type(each.type) for each in body.kernel.parameters}
    parameters = [Storage(Space.GLOBAL, name) for name in types]
    found: dict[Storage, DataBuffer] = {}
    for place in (*parameters, *used):
        if place.space is Space.GLOBAL and place.name and place in used:
            found[place] = DataBuffer(
                place,
                type=types.get(place.name, ""),
                shape="",
                sizes=(),
                size_bytes=None,
                is_read=place in sources,
                is_written=place in targets,
                span=body.kernel.header,
            )
    for action in body.all:
        own = action.declares
        if own and own not in found and (own in used or own.name in body.carried):
            found[own] = _declared(body, action, own, own in sources, own in targets)
    return tuple(found.values())


def _plain_type(declared: str) -> str:
    return " ".join(_QUALIFIERS.sub(" ", declared).split())


def _declared(
    body: Body, action: Action, place: Storage, is_read: bool, is_written: bool
) -> DataBuffer:
    statement = action.statement
    if "make_smem_ptr" in statement.value:
        layout = split_arguments(statement.value.removeprefix("make_tensor"))[-1]
        scope, extents = body.call_graph.shape_of(action.function, layout)
        shape = f"({', '.join(extents)})" if extents else ""
        item_type = ""
    else:
        scope, extents = action.function, statement.extents or _member_extents(body, action)
        shape = "".join(f"[{each}]" for each in extents)
        item_type = _plain_type(statement.declared)
    if item_type in ("Tensor", "auto"):
        item_type = ""
    sizes = body.call_graph.numbers(scope, extents)
    item_bytes = _item_bytes(item_type)
    size_bytes = item_bytes * math.prod(sizes) if item_bytes and sizes else None
    return DataBuffer(
        place, item_type, shape, sizes, size_bytes, is_read, is_written, statement.span
    )


def _member_extents(body: Body, pointer: Action) -> tuple[str, ...]:
    """The length of the array that a pointer is set to, in a struct of dynamic shared memory."""
    member = re.search(r"(?:\.|->)(\w+)$", pointer.statement.value)
    if member is None:
        return ()
    declarations = body.call_graph.search(rf"\b{member[1]}\s*\[(?P<length>[^\]]+)\]\s*;")
    return tuple(match["length"] for _, match in declarations[:1])


def _item_bytes(item_type: str) -> int | None:
    if "<" in item_type:
        return None  # A template's size is not that of its argument.
    return next((size for sign, size in _ITEM_BYTES if sign.search(item_type)), None)


def read_guards(body: Body) -> tuple[Guard, ...]:
    """Read each block-wide barrier of a kernel, with what it keeps in order."""
    return tuple(_guard(body, action) for action in body.all if _is_block_barrier(action))


def _is_block_barrier(action: Action) -> bool:
    return bool(_BLOCK_BARRIER.search(action.statement.text)) and not action.body


def _guard(body: Body, barrier: Action) -> Guard:
    place = body.all.index(barrier)
    earlier, later = body.all[:place], body.all[place + 1 :]
    cycle = _round_the_loop(barrier, earlier)
    before = _up_to_barrier(earlier[::-1]) + _up_to_barrier(cycle[::-1])
    after = _up_to_barrier(later) + _up_to_barrier(cycle)
    publishes = set(written(before, Space.SHARED)) & set(read(after, Space.SHARED))
    protects = set(read(before, Space.SHARED)) & set(written(after, Space.SHARED))
    names = written(body.all, Space.SHARED)
    return Guard(
        barrier,
        tuple(each for each in names if each in publishes),
        tuple(each for each in names if each in protects),
    )


def _round_the_loop(barrier: Action, earlier: list[Action]) -> list[Action]:
    """What runs from a barrier until its innermost loop comes back to it."""
    if not barrier.loops:
        return []
    loop = next(each for each in reversed(earlier) if each.statement is barrier.loops[-1])
    inner = loop.inner
    place = inner.index(barrier)
    return inner[place + 1 :] + inner[:place]


def _up_to_barrier(path: list[Action]) -> list[Action]:
    return list(takewhile(lambda each: not _is_block_barrier(each), path))


def read(actions: list[Action], space: Space) -> tuple[str, ...]:
    """The names of the arrays in `space` that these actions read."""
    places = [place for action in actions for place in action.reads(space)]
    return distinct(place.name for place in places if place.name)


def written(actions: list[Action], space: Space) -> tuple[str, ...]:
    """The names of the arrays in `space` that these actions write."""
    places = [place for action in actions for place in action.writes(space)]
    return distinct(place.name for place in places if place.name)
