"""Techniques that show in a kernel's matrix products: its tiles, its units and its sums."""

import re
from collections.abc import Iterator

from ktui.source.anatomy.actions import Action, ActionKind, Space
from ktui.source.anatomy.body import accumulator, result_of, spans
from ktui.source.anatomy.found_techniques import FoundTechnique, found_at
from ktui.source.anatomy.launch_config import Setting
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Statement, distinct, names_in

WARP_ID = re.compile(r"threadIdx\.x\)? ?(?:/ ?(?:32|(?i:warp_?size))|>> ?5)|canonical_warp")
# Constants in a tile's shape that are not the edge of a tile: stages, padding, a head's width.
_NO_TILE_EDGE = re.compile(r"(?i)stage|pad|extra|skew|^qsize|^bP$|dim$|^d$")
_WARP_TILE_EDGE = re.compile(r"W(?:ARP_)?[MN]")
_ACTIVATION = r"(?i)relu|gelu|silu|sigmoid|tanh|bias|\b(?:maximum|fmaxf)\(.*\b0"
_CUTE_ATOM = r"\bSM\d+_(?P<shape>\d+x\d+x\d+)_(?P<types>[A-Z\d]+)\w*"
_ALL_HALVES = re.compile(r"(?:F16){3,4}")
_PTX_MMA = r"\b(?:wgmma\.mma_async|mma)\.sync\.aligned\.m(\d+)n(\d+)k(\d+)"
_WMMA_ACCUMULATOR = r"fragment<\s*[\w:]*accumulator,([^,]+),([^,]+),([^,]+),"
# A block that starts at infinity is a running maximum, and no sum.
_FLOAT32_ZEROS = r"tl\.(?:zeros|full)\((?!.*\binf\b).*float32"
_WIDENED_LOAD = r"load\(.*\.to\(tl\.float32\)"
_PRODUCTS_QUOTED = 3
_OPERATIONS_QUOTED = 2


def tile_sizes(kernel: Survey) -> Iterator[FoundTechnique]:
    """Find the constants that size the tiles of a matrix product."""
    edges = _tile_edges(kernel)
    if not edges or not kernel.multiplies_matrices:
        return
    # With several results, as in attention, no one tile of output stands for the kernel.
    is_gemm = len({result_of(each) for each in kernel.products}) <= 1
    rows, columns = _output_tile(kernel, edges) if is_gemm else (None, None)
    # Multiply-adds for each element loaded.
    intensity = round(rows * columns / (rows + columns)) if rows and columns else None
    yield found_at(
        "tile-size",
        (each.span for each in edges),
        sizes=tuple(each.text for each in edges),
        rows=rows,
        columns=columns,
        intensity=intensity,
        gemm=is_gemm,
    )


def _tile_edges(kernel: Survey) -> list[Setting]:
    used = names_in(" ".join(_tile_shapes(kernel)))
    settings = kernel.settings.values()
    return [each for each in settings if each.name in used and not _NO_TILE_EDGE.search(each.name)]


def _tile_shapes(kernel: Survey) -> Iterator[str]:
    if not kernel.kernel.is_python:
        yield from (buffer.shape for buffer in kernel.buffers_in(Space.SHARED))
        return
    for action in kernel.all:
        for call in action.statement.calls:
            if call.short_name == "arange" and call.arguments:
                yield call.arguments[-1]
            yield call.keywords.get("block_shape", "")


def _output_tile(kernel: Survey, edges: list[Setting]) -> tuple[int | None, int | None]:
    """The rows and columns of output that one block computes."""
    is_square = len(edges) == 1 and not kernel.kernel.is_python
    if is_square:
        return edges[0].number, edges[0].number
    return _edge_along("M", edges), _edge_along("N", edges)


def _edge_along(axis: str, edges: list[Setting]) -> int | None:
    """The value of the constant that is named like BM, BLOCK_M or tileM."""
    for edge in edges:
        if re.search(rf"(?:^[bB]|_|[a-z]){axis}$", edge.name):
            return edge.number
    return None


def register_tiles(kernel: Survey) -> Iterator[FoundTechnique]:
    """Find a thread that sums into a patch of registers, and warps that own a tile of patches."""
    for action in kernel.in_loop:
        is_scalar_sum = accumulator(action) and action not in kernel.products
        loops = _loops_over_patch(action)
        if is_scalar_sum and loops and not action.writes(Space.GLOBAL):
            yield _register_tile(kernel, action, loops)
            yield from _warp_tile(kernel)


def _loops_over_patch(action: Action) -> list[Statement]:
    """The loops whose variables choose the element that an action writes."""
    index = next((each.index for each in action.statement.accesses if each.is_write), "")
    variables = names_in(index)
    return [loop for loop in action.loops if loop.range and loop.range.variable in variables]


def _register_tile(kernel: Survey, action: Action, loops: list[Statement]) -> FoundTechnique:
    name = accumulator(action)
    registers = kernel.buffers_in(Space.REGISTERS)
    declarations = [buffer.span for buffer in registers if buffer.place.name == name]
    rows = columns = products = loads = None
    if len(loops) == 2:
        rows, columns = kernel.trips(action, loops[0]), kernel.trips(action, loops[1])
    if rows and columns:
        products, loads = rows * columns, rows + columns
    return found_at(
        "register-tiling",
        [*(loop.span for loop in loops), action.statement.span, *declarations],
        accumulator=name,
        patch=" × ".join(loop.range.stop for loop in loops if loop.range),
        rows=rows,
        columns=columns,
        products=products,
        loads=loads,
        strip=len(loops) == 1,
    )


def _warp_tile(kernel: Survey) -> Iterator[FoundTechnique]:
    reads = [each for each in kernel.in_loop if each.reads(Space.SHARED)]
    by_warp = [each for each in reads if each.statement.accesses and kernel.depends(each, WARP_ID)]
    if not by_warp:
        return
    warp_ids = [each for each in kernel.before_loop if WARP_ID.search(each.statement.value)]
    edges = [each for each in kernel.settings.values() if _WARP_TILE_EDGE.fullmatch(each.name)]
    yield found_at(
        "warp-tiling",
        spans([*warp_ids, *by_warp]),
        warp=warp_ids[0].statement.target if warp_ids else None,
        sizes=tuple(each.text for each in edges),
    )


def matrix_units(kernel: Survey) -> Iterator[FoundTechnique]:
    """Find tensor cores, used through Triton, a CuTe atom, PTX or WMMA."""
    program, products = kernel.call_graph, spans(kernel.products)
    if kernel.kernel.is_python and products:
        briefs = distinct(each.statement.brief for each in kernel.products)
        yield found_at("tensor-cores", products, products=briefs[:_PRODUCTS_QUOTED])
    elif atoms := program.search(_CUTE_ATOM):
        span, atom = atoms[0]
        yield found_at("tensor-cores", [span, *products], atom=atom[0], shape=atom["shape"])
        if _ALL_HALVES.fullmatch(atom["types"]):
            yield found_at("accumulator-precision", [span], atom=atom[0], narrow=True)
    elif instructions := program.search(_PTX_MMA):
        span, _ = instructions[0]
        shapes = distinct("x".join(match.groups()) for _, match in instructions)
        only_shape = shapes[0] if len(shapes) == 1 else None
        yield found_at("tensor-cores", products or [span], shape=only_shape)
    elif fragments := program.search(_WMMA_ACCUMULATOR):
        span, fragment = fragments[0]
        sizes = program.numbers(kernel.kernel, fragment.groups())
        shape = "x".join(map(str, sizes))
        yield found_at("tensor-cores", [span, *products], shape=shape, wmma=True)


def wide_sums(kernel: Survey) -> Iterator[FoundTechnique]:
    """Find Triton sums that are kept in float32, whatever the inputs' type."""
    zeros = kernel.matching(_FLOAT32_ZEROS)
    sums = [each for each in zeros if each.statement.target in kernel.carried]
    widened = kernel.matching(_WIDENED_LOAD)
    if sums:
        names = distinct(each.statement.target for each in sums)
        yield found_at("accumulator-precision", spans(sums), sums=names)
    elif widened and kernel.matching(r"tl\.sum\("):
        yield found_at("accumulator-precision", spans(widened), widened=widened[0].statement.target)


def fused_epilogue(kernel: Survey) -> Iterator[FoundTechnique]:
    """Find a bias or an activation that is applied to a product before it is stored."""
    kinds = (ActionKind.COMPUTE, ActionKind.CALL, ActionKind.STORE)
    epilogue = [each for each in kernel.after_loop if each.kind in kinds]
    fused = kernel.matching(_ACTIVATION, epilogue)
    if fused and kernel.multiplies_matrices:
        operations = distinct(each.statement.brief.rstrip(";") for each in fused)
        yield found_at("epilogue-fusion", spans(fused), operations=operations[:_OPERATIONS_QUOTED])


DETECTORS = (matrix_units, register_tiles, tile_sizes, wide_sums, fused_epilogue)
