"""Techniques that show in how a kernel reduces, and in who reduces each row."""

import re
from collections.abc import Iterator

from ktui.source.anatomy.actions import Space
from ktui.source.anatomy.body import BLOCK_ID, THREAD_ID, spans
from ktui.source.anatomy.flow import read, written
from ktui.source.anatomy.found_techniques import FoundTechnique, found_at
from ktui.source.anatomy.launch_config import WARP_SIZE
from ktui.source.anatomy.survey import Survey

_HALVING = (">>1", "/2")
_DOUBLING = ("<<1", "*2")
_ROW_OFFSET = re.compile(r"(?i)\* \w*(?:stride|cols|\bn\b|hidden|dim)|stride\w* \*")
_SECOND_AXIS = r"None[,\]]"


def reductions(kernel: Survey) -> Iterator[FoundTechnique]:
    """Find loops that halve or double a distance, over a warp's lanes or in shared memory."""
    for loop in kernel.loops:
        bounds = loop.statement.range
        if bounds is None or bounds.step not in (*_HALVING, *_DOUBLING):
            continue
        shuffles = kernel.matching("shfl", loop.inner)
        sums = [
            each for each in loop.inner if each.reads(Space.SHARED) and each.writes(Space.SHARED)
        ]
        if shuffles:
            yield found_at(
                "warp-shuffle",
                spans([loop, *shuffles]),
                value=shuffles[0].statement.target,
                whole=kernel.number(loop, bounds.start) == WARP_SIZE // 2,
                butterfly="xor" in shuffles[0].statement.text,
            )
        elif sums:
            yield found_at(
                "tree-reduction",
                spans([loop, *sums]),
                buffer=written(sums, Space.SHARED)[0],
                stride=bounds.variable,
                halves=bounds.step in _HALVING,
            )


def row_owners(kernel: Survey) -> Iterator[FoundTechnique]:
    """Find a reduction in which each block, or each warp, takes one row."""
    if kernel.multiplies_matrices:
        return
    if kernel.kernel.is_python:
        yield from _program_per_row(kernel)
    elif kernel.matching("shfl|BlockReduce") or kernel.guards:
        yield from _threads_along_row(kernel)


def _program_per_row(kernel: Survey) -> Iterator[FoundTechnique]:
    ids = kernel.matching("program_id")
    is_flat = len(ids) == 1 and not kernel.matching(_SECOND_AXIS)
    loads_row = any(kernel.depends(each, _ROW_OFFSET) for each in kernel.matching(r"\bload\("))
    sums = kernel.matching(r"tl\.(?:max|sum)\(")
    if is_flat and loads_row and sums:
        yield found_at("block-per-row", spans([*ids, *sums]))


def _threads_along_row(kernel: Survey) -> Iterator[FoundTechnique]:
    """The first loop that reads from a start that is each thread's own, but not each block's."""
    for loop in kernel.loops:
        bounds = loop.statement.range
        if bounds is None or not read(loop.inner, Space.GLOBAL):
            continue
        by_thread = kernel.depends(loop, THREAD_ID, bounds.start)
        if by_thread and not kernel.depends(loop, BLOCK_ID, bounds.start):
            by_warp = bounds.step == "warpSize" or kernel.number(loop, bounds.step) == WARP_SIZE
            technique = "warp-per-row" if by_warp else "block-per-row"
            yield found_at(technique, spans([loop]), loop=loop.statement.text)
            return


DETECTORS = (reductions, row_owners)
