"""Techniques that show in how a kernel moves its data."""

import re
from collections.abc import Iterator

from ktui.source.anatomy.actions import Action, ActionKind, Space
from ktui.source.anatomy.body import accumulator, spans
from ktui.source.anatomy.flow import read, written
from ktui.source.anatomy.found_techniques import FoundTechnique, finding
from ktui.source.anatomy.lanes import FAR, lane_stride
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Access, names_in

_VECTOR = re.compile(
    r"\b(float4|u?int4|double2|float2|u?int2)\s*(?:const\s*)?\*|\b(?:FLOAT|INT)4\("
)
_TOGGLE = re.compile(r"\^=? ?1\b|[%] ?2\b|& ?1\b|\b1 - \w+|= !\w+")
_STAGES = re.compile(r"(?i)stage|pipe|^qsize$|^bP$")
_REDUCTION = re.compile(r"\btl\.(?:max|min|sum)\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
_BANKS = 32


def staging_steps(kernel: Survey) -> list[Action]:
    """The copies from global to shared memory."""
    return [x for x in kernel.all if x.role is ActionKind.LOAD and x.writes(Space.SHARED)]


def _indexed(step: Action, *, is_write: bool) -> list[Access]:
    return [each for each in step.statement.accesses if each.is_write is is_write]


def _stride(kernel: Survey, step: Action, access: Access) -> float | None:
    return lane_stride(kernel.program, step.function, access.index)


def shared_tiles(kernel: Survey) -> Iterator[FoundTechnique]:
    copies = [each for each in staging_steps(kernel) if each.reads(Space.GLOBAL)]
    names = written(copies, Space.SHARED)
    tiles = [each for each in kernel.buffers_in(Space.SHARED) if each.place.name in names]
    # A buffer that is summed in place is a reduction's scratch space, and no tile.
    is_scratch = any(x.role is ActionKind.COMPUTE and x.writes(Space.SHARED) for x in kernel.all)
    if tiles and not (is_scratch and len(tiles) == 1 and not kernel.products):
        is_product = bool(kernel.products) or any(map(accumulator, kernel.in_loop))
        yield finding(
            "smem-staging",
            [*(each.span for each in tiles), *spans(copies)],
            sources=read(copies, Space.GLOBAL),
            tiles=tuple(each.place.name + each.shape for each in tiles),
            bytes=kernel.shared_bytes,
            product=is_product,
        )


def padding(kernel: Survey) -> Iterator[FoundTechnique]:
    for buffer in kernel.buffers_in(Space.SHARED):
        row = re.search(r"[\]*] ?[\[(]([^\[\]()]+) ?\+ ?(\w+)[\])]+$", buffer.shape)
        extra = kernel.program.number(kernel.kernel, row[2]) if row else None
        if row and extra and extra <= _BANKS // 2 and not re.search("(?i)radius|halo", row[0]):
            width = kernel.program.number(kernel.kernel, row[1])
            is_plain = bool(width) and buffer.type in ("float", "int") and extra % 2 == 1
            yield finding(
                "smem-padding",
                [buffer.span],
                buffer=buffer.place.name + buffer.shape,
                extra=extra,
                width=width,
                pitch=width and width + extra,
                whole_banks=bool(is_plain and width and width % _BANKS == 0),
            )


def transposing(kernel: Survey) -> Iterator[FoundTechnique]:
    """A tile that is written down its columns, or written along its rows and read down them."""
    for copy in staging_steps(kernel):
        for access in _indexed(copy, is_write=True):
            name, stride = copy.writes(Space.SHARED)[0].name, _stride(kernel, copy, access)
            downward = [
                step
                for step in kernel.all
                for each in _indexed(step, is_write=False)
                if step.role is ActionKind.STORE and each.roots == access.roots
                if _stride(kernel, step, each) == FAR
            ]
            if stride is not None and stride >= _BANKS and _has_coalesced_source(kernel, copy):
                writes = [x for x in staging_steps(kernel) if x.moves == copy.moves]
                yield finding("smem-transpose", spans(writes), buffer=name, on_write=True)
            elif stride == 1 and downward:
                yield finding("smem-transpose", spans([copy, *downward]), buffer=name, on_read=True)


def _has_coalesced_source(kernel: Survey, copy: Action) -> bool:
    sources = copy.reads(Space.GLOBAL)
    return any(step.reads(Space.GLOBAL) == sources for step, _ in _coalesced(kernel))


def global_strides(kernel: Survey) -> Iterator[tuple[Action, Access, float]]:
    """Each access of a CUDA kernel to global memory, with its stride from lane to lane."""
    for step in kernel.all if not kernel.kernel.is_python else ():
        for access in step.statement.accesses:
            places = step.writes(Space.GLOBAL) if access.is_write else step.reads(Space.GLOBAL)
            is_global = any(each.name in access.roots for each in places)
            if is_global and (stride := _stride(kernel, step, access)) is not None:
                yield step, access, stride


def _coalesced(kernel: Survey) -> Iterator[tuple[Action, Access]]:
    for step, access, stride in global_strides(kernel):
        if stride == 1 or (stride == 4 and _VECTOR.search(step.statement.text)):
            yield step, access


def coalescing(kernel: Survey) -> Iterator[FoundTechnique]:
    if found := list(_coalesced(kernel)):
        step, access = found[0]
        moving = [
            name
            for name in re.findall(r"[A-Za-z_][\w.]*", access.index)
            if lane_stride(kernel.program, step.function, name)
        ]
        meaning = kernel.program.meaning(step.function, moving[0]) if moving else None
        if meaning and meaning[1].isidentifier():
            meaning = kernel.program.meaning(*meaning)
        origins = kernel.program.assignments(step.function, moving[0])[:1] if moving else []
        yield finding(
            "coalescing",
            [*spans(each for each, _ in found), *(each.span for each in origins)],
            access=f"{access.roots[0]}[{access.index}]",
            lane=f"{moving[0]} = {meaning[1]}" if meaning else "".join(moving[:1]),
            arrays=tuple(dict.fromkeys(each.roots[0] for _, each in found)),
        )


def wide_accesses(kernel: Survey) -> Iterator[FoundTechnique]:
    steps = [x for x in kernel.all if x.moves and _VECTOR.search(x.statement.text)]
    if steps and (match := _VECTOR.search(steps[0].statement.text)):
        yield finding(
            "vectorised-access",
            spans(steps),
            type=match[1],
            bytes=8 if match[1] in ("float2", "int2", "uint2") else 16,
            arrays=tuple(dict.fromkeys(read(steps, Space.GLOBAL) + written(steps, Space.GLOBAL))),
        )
    elif atoms := kernel.program.search(r"(?:UniversalCopy|CP_ASYNC_\w+)<\s*(?:cute::)?uint128_t"):
        copies = [each for each in kernel.in_loop if each.reads(Space.GLOBAL)]
        where = [*(span for span, _ in atoms), *spans(copies)]
        yield finding("vectorised-access", where, type="uint128_t", bytes=16)


def buffering(kernel: Survey) -> Iterator[FoundTechnique]:
    copies = [each for each in staging_steps(kernel) if each.loops]
    tiles = [
        x for x in kernel.buffers_in(Space.SHARED) if x.place.name in written(copies, x.place.space)
    ]
    if not tiles or not kernel.main_loop:
        return
    extents = re.findall(r"\w+", tiles[0].shape)
    named = next(filter(_STAGES.search, extents), None)
    setting = kernel.settings.get(named or "")
    depth = setting.number if setting else None
    toggles = [x for x in kernel.in_loop if _TOGGLE.search(x.statement.text)]
    where = [*(each.span for each in tiles), *spans(x for x in copies if x in kernel.in_loop)]
    names = tuple(each.place.name + each.shape for each in tiles)
    if depth == 2 or (extents[:1] == ["2"] and len(extents) > 2):
        switch = min((each.statement.text.rstrip(";") for each in toggles), key=len, default="")
        yield finding("double-buffering", [*where, *spans(toggles)], tiles=names, switch=switch)
    elif named and depth != 1:
        yield finding(
            "pipeline-depth", where, tiles=names, setting=kernel.spelt(named), depth=depth
        )


def prefetching(kernel: Survey) -> Iterator[FoundTechnique]:
    """Loads into registers that a later iteration, or a later part of this one, consumes."""
    sums = [at for at, x in enumerate(kernel.in_loop) if x in kernel.products or accumulator(x)]
    if kernel.kernel.is_python or not sums:
        return
    early = [x for x in kernel.in_loop[: sums[0]] if x.writes(Space.REGISTERS) and not x.body]
    held = [x for x in early if x.reads(Space.GLOBAL) and x.role is ActionKind.LOAD]
    stored = [
        step
        for step in kernel.in_loop
        if step.writes(Space.SHARED)
        and set(names_in(step.statement.text)) & set(written(held, Space.REGISTERS))
        and not kernel.in_loop.index(held[0]) < kernel.in_loop.index(step) < sums[0]
    ]
    ahead = kernel.matching(r"(?i)next|\+ 1\) ?[%&]", (x for x in early if x.reads(Space.SHARED)))
    if stored:
        names = written(held, Space.REGISTERS)
        yield finding("register-prefetch", spans([*held, *stored]), registers=names, far=True)
    elif ahead:
        names = written(ahead, Space.REGISTERS)
        yield finding("register-prefetch", spans(ahead), registers=names, near=True)


def kept_on_chip(kernel: Survey) -> Iterator[FoundTechnique]:
    """A Triton block that is loaded once, and used by every iteration or by several passes."""
    if not kernel.kernel.is_python:
        return
    loop = kernel.main_loop
    for load in kernel.before_loop if loop else kernel.all:
        name = load.statement.target
        if load.role is not ActionKind.LOAD or not name:
            continue
        users = [
            x
            for x in kernel.products
            if x in kernel.in_loop and name in names_in(x.statement.value)
        ]
        source = load.reads(Space.GLOBAL)[0].name
        if users and name not in kernel.carried:
            yield finding("register-caching", spans([load, *users]), value=name, array=source)
        elif not loop and (passes := _passes(kernel, load)) > 1:
            where = spans([load, *kernel.matching(_REDUCTION.pattern)])
            yield finding("register-caching", where, row=name, array=source, passes=passes)


def _passes(kernel: Survey, load: Action) -> int:
    """How often a block is gone over: once more for each reduction whose result it waits for."""
    blocks, waits = {load.statement.target}, {load.statement.target: 0}
    for step in kernel.all[kernel.all.index(load) + 1 :]:
        statement = step.statement
        inside = names_in(" ".join(_REDUCTION.findall(statement.value)))
        outside = names_in(_REDUCTION.sub("", statement.value))
        depths = [waits[x] for x in outside if x in waits]
        depths += (waits[x] + (x in blocks) for x in inside if x in waits)
        if depths and statement.target and step.function is load.function:
            waits[statement.target] = max(depths)
            if blocks.intersection(outside):
                blocks.add(statement.target)
            elif statement.operator == "=":
                blocks.discard(statement.target)
    return 1 + max((waits[each] for each in blocks), default=0)


DETECTORS = (
    shared_tiles,
    padding,
    transposing,
    coalescing,
    wide_accesses,
    buffering,
    prefetching,
    kept_on_chip,
)
