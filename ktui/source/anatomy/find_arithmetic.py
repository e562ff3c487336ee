"""Techniques that show in what a kernel computes: tiles, products, reductions and softmax."""

import re
from collections.abc import Iterator

from ktui.source.anatomy.actions import Action, ActionKind, Space
from ktui.source.anatomy.body import BLOCK_ID, THREAD_ID, accumulator, spans
from ktui.source.anatomy.flow import read, written
from ktui.source.anatomy.found_techniques import FoundTechnique, finding
from ktui.source.anatomy.launch_config import WARP_SIZE
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Shape, names_in

WARP_ID = re.compile(r"threadIdx\.x\)? ?(?:/ ?(?:32|(?i:warp_?size))|>> ?5)|canonical_warp")
LOG2_E = r"(?i)\b1\.4426|log_?2_?e|scale\w*log2|ln_?2"
_EXPONENTIAL = r"exp2?f?\("
_MAXIMUM = r"\b(?:maximum|fmaxf?|max)\("
_ACTIVATION = r"(?i)relu|gelu|silu|sigmoid|tanh|bias|\b(?:maximum|fmaxf)\(.*\b0"
_ATOM = r"\bSM\d+_(\d+x\d+x\d+)_([A-Z\d]+)\w*"
_PTX_MMA = r"\b(?:wgmma\.mma_async|mma)\.sync\.aligned\.m(\d+)n(\d+)k(\d+)"


def tile_sizes(kernel: Survey) -> Iterator[FoundTechnique]:
    if kernel.kernel.is_python:
        calls = [x for step in kernel.all for x in step.statement.calls]
        texts = [x.arguments[-1] for x in calls if x.short_name == "arange" and x.arguments]
        texts += (x.keywords.get("block_shape", "") for x in calls)
    else:
        texts = [each.shape for each in kernel.buffers_in(Space.SHARED)]
    names = [x for x in kernel.settings if x in names_in(" ".join(texts))]
    sizes = [
        kernel.settings[x]
        for x in names
        if not re.search(r"(?i)stage|pad|extra|skew|^qsize|^bP$|dim$|^d$", x)
    ]
    if not sizes or not (kernel.products or any(map(accumulator, kernel.in_loop))):
        return
    rows, columns = (
        next((x.number for x in sizes if re.search(rf"(?:^[bB]|_|[a-z]){axis}$", x.name)), None)
        for axis in "MN"
    )
    if len(sizes) == 1 and not kernel.kernel.is_python:
        rows = columns = sizes[0].number  # Square tiles.
    is_gemm = len({x.statement.target or accumulator(x) for x in kernel.products}) <= 1
    yield finding(
        "tile-size",
        (each.span for each in sizes),
        sizes=tuple(each.text for each in sizes),
        rows=is_gemm and rows,
        columns=is_gemm and columns,
        intensity=is_gemm and rows and columns and round(rows * columns / (rows + columns)),
        gemm=is_gemm,
    )


def register_tiles(kernel: Survey) -> Iterator[FoundTechnique]:
    for step in kernel.in_loop:
        name, statement = accumulator(step), step.statement
        index = next((each.index for each in statement.accesses if each.is_write), "")
        loops = [x for x in step.loops if x.range and x.range.variable in names_in(index)]
        if not (name and loops and step not in kernel.products) or step.writes(Space.GLOBAL):
            continue
        declared = [x.span for x in kernel.buffers_in(Space.REGISTERS) if x.place.name == name]
        rows, columns = (kernel.trips(step, x) for x in loops) if len(loops) == 2 else (None, None)
        yield finding(
            "register-tiling",
            [*(each.span for each in loops), statement.span, *declared],
            accumulator=name,
            patch=" × ".join(each.range.stop for each in loops if each.range),
            rows=rows,
            columns=columns,
            products=rows and columns and rows * columns,
            loads=rows and columns and rows + columns,
            strip=len(loops) == 1,
        )
        reads = [x for x in kernel.in_loop if x.reads(Space.SHARED) and x.statement.accesses]
        if by_warp := [each for each in reads if kernel.depends(each, WARP_ID)]:
            origins = [x for x in kernel.before_loop if WARP_ID.search(x.statement.value)]
            sizes = [
                x.text for x in kernel.settings.values() if re.fullmatch(r"W(?:ARP_)?[MN]", x.name)
            ]
            where = spans([*origins, *by_warp])
            yield finding(
                "warp-tiling",
                where,
                warp=origins and origins[0].statement.target,
                sizes=tuple(sizes),
            )


def matrix_units(kernel: Survey) -> Iterator[FoundTechnique]:
    products, program = kernel.products, kernel.program
    if kernel.kernel.is_python and products:
        briefs = tuple(dict.fromkeys(each.statement.brief for each in products))
        yield finding("tensor-cores", spans(products), products=briefs[:3])
    elif atoms := program.search(_ATOM):
        span, atom = atoms[0]
        yield finding("tensor-cores", [span, *spans(products)], atom=atom[0], shape=atom[1])
        if re.fullmatch(r"(?:F16){3,4}", atom[2]):
            yield finding("accumulator-precision", [span], atom=atom[0], narrow=True)
    elif found := program.search(_PTX_MMA):
        shapes = {"x".join(match.groups()) for _, match in found}
        yield finding(
            "tensor-cores",
            spans(products) or [found[0][0]],
            shape=len(shapes) == 1 and shapes.pop(),
        )
    elif found := program.search(r"fragment<\s*[\w:]*accumulator,([^,]+),([^,]+),([^,]+),"):
        sizes = [program.number(kernel.kernel, each) for each in found[0][1].groups()]
        shape = "x".join(map(str, sizes)) if all(sizes) else ""
        yield finding("tensor-cores", [found[0][0], *spans(products)], shape=shape, wmma=True)


def wide_sums(kernel: Survey) -> Iterator[FoundTechnique]:
    zeros = kernel.matching(r"tl\.(?:zeros|full)\((?!.*\binf\b).*float32")
    sums = [each for each in zeros if each.statement.target in kernel.carried]
    widened = kernel.matching(r"load\(.*\.to\(tl\.float32\)")
    if sums:
        names = tuple(dict.fromkeys(each.statement.target for each in sums))
        yield finding("accumulator-precision", spans(sums), sums=names)
    elif widened and kernel.matching(r"tl\.sum\("):
        yield finding("accumulator-precision", spans(widened), widened=widened[0].statement.target)


def fused_epilogue(kernel: Survey) -> Iterator[FoundTechnique]:
    is_product = kernel.products or any(map(accumulator, kernel.in_loop))
    work = [
        x
        for x in kernel.after_loop
        if x.role in (ActionKind.COMPUTE, ActionKind.CALL, ActionKind.STORE)
    ]
    if is_product and (steps := kernel.matching(_ACTIVATION, work)):
        texts = tuple(dict.fromkeys(x.statement.brief.rstrip(";") for x in steps))
        yield finding("epilogue-fusion", spans(steps), operations=texts[:2])


def _running_maximum(kernel: Survey, steps: list[Action]) -> tuple[Action, Action, str, str] | None:
    """Where a maximum is raised, where `exp(old - new)` is taken, and the two names."""
    for rescale in kernel.matching(_EXPONENTIAL, steps):
        text = re.sub(r"\[[^\]]*\]|\(\w+\)(?= ?[-)])", "", rescale.statement.text)
        for old, new in re.findall(rf"{_EXPONENTIAL}\(?([\w.]+) - ([\w.]+)\)", text):
            for raised in kernel.matching(_MAXIMUM, steps):
                feeds = kernel.program.sources_of(rescale.function, f"{new} {old}")
                # The old maximum is overwritten by the new one; a score never is.
                hands_on = any(
                    x.statement.target == old
                    and not re.search(r"[-*+]|load", x.statement.value)
                    and re.search(rf"\b{new}\b|max", x.statement.value)
                    and (x is not raised or old in names_in(x.statement.value))
                    for x in kernel.all
                )
                if hands_on and raised.statement.value in feeds and raised.statement.value:
                    return raised, rescale, old, new
    return None


def online_softmax(kernel: Survey) -> Iterator[FoundTechnique]:
    for loop in (each for each in kernel.all if each.is_loop):
        inner = loop.inner
        if not (found := _running_maximum(kernel, inner)):
            continue
        raised, rescale, old, new = found
        factor = rescale.statement.target
        scaled = [
            x
            for x in inner
            if x.statement.target in (*names_in(x.statement.value), factor if x is rescale else "")
            or x.statement.operator == "*="
            if re.search(rf"\b{factor}\b", x.statement.value) and x.function is rescale.function
            if x.statement.target
        ]
        totals = tuple(dict.fromkeys(each.statement.target for each in scaled))
        where = spans([raised, rescale, *scaled])
        named = factor not in totals and factor
        yield finding("online-softmax", where, old=old, new=new, factor=named, totals=totals)
        products = [each for each in kernel.products if each in inner]
        if len(products) >= 2:
            yield from _attention(kernel, loop, products)


def _attention(kernel: Survey, loop: Action, products: list[Action]) -> Iterator[FoundTechnique]:
    scores, output = (x.statement.target or accumulator(x) for x in (products[0], products[-1]))
    yield finding(
        "flash-attention",
        spans([loop, *products]),
        scores=scores,
        output=output,
        streamed=tuple(
            dict.fromkeys(
                place.name
                for step in loop.inner
                if any(step.statement.target in names_in(x.statement.value) for x in products)
                for place in step.reads(Space.GLOBAL)
            )
        ),
    )
    late = [x for x in kernel.after_loop if x.statement.target == output]
    if late := kernel.matching(r"/|\*=? \w*(?:scale|inv|recip)", late):
        text = late[0].statement.brief.rstrip(";")
        yield finding("deferred-scaling", spans(late), statement=text, output=output)
    masks = kernel.matching(r"where\(.*(?:inf|-1e|-1000)", loop.inner)
    bounds = loop.statement.range
    if bounds and kernel.depends(loop, BLOCK_ID, bounds.stop):
        origins = kernel.program.assignments(loop.function, bounds.stop)
        causal = [x for x in origins if kernel.depends(loop, _ROW_BOUND, x.value)]
        for scope, given in kernel.program.arguments(loop.function, bounds.stop):
            causal += (
                x for x in kernel.program.assignments(scope, given) if _ROW_BOUND.search(x.value)
            )
        if causal or kernel.depends(loop, _ROW_BOUND, bounds.stop):
            where = [loop.statement.span, *(each.span for each in causal)]
            yield finding(
                "causal-skipping", where, bound=causal[-1].text if causal else bounds.stop
            )
    calls = [each for each in kernel.all if each.callee is loop.function]
    switches = [
        x for mask in masks for x in mask.within[len(loop.within) :] if x.shape is Shape.BRANCH
    ]
    if switches and len(calls) > 1:
        where = [switches[0].span, *spans([*masks, *calls])]
        yield finding(
            "diagonal-masking", where, function=loop.function.name, test=switches[0].value
        )


# A loop bound that grows with the block's own row of tiles, as in `(pid + 1) * BLOCK_M`.
_ROW_BOUND = re.compile(r"\(\w+ \+ 1\) \* \w+|\w+ \* \w+_M\b")


def base_two(kernel: Survey) -> Iterator[FoundTechnique]:
    if (steps := kernel.matching(r"\bexp2f?\(")) and kernel.program.search(LOG2_E):
        folded = kernel.program.search(r"\b1\.4426\d*|\bM_LOG2E\b")
        where = [*spans(steps), *(span for span, _ in folded)]
        yield finding("exp2", where, constant=folded and folded[0][1][0])


def reductions(kernel: Survey) -> Iterator[FoundTechnique]:
    for loop in kernel.all:
        bounds = loop.statement.range
        if not (bounds and re.fullmatch(r">>1|/2|\*2|<<1", bounds.step)):
            continue
        start = kernel.number(loop, bounds.start)
        if shuffles := kernel.matching(r"shfl", loop.inner):
            is_whole = start == WARP_SIZE // 2
            butterfly = "xor" in shuffles[0].statement.text
            value = shuffles[0].statement.target
            where = spans([loop, *shuffles])
            yield finding("warp-shuffle", where, value=value, whole=is_whole, butterfly=butterfly)
        elif sums := [x for x in loop.inner if x.writes(Space.SHARED) and x.reads(Space.SHARED)]:
            buffer = written(sums, Space.SHARED)[0]
            halves = bounds.step in (">>1", "/2")
            where = spans([loop, *sums])
            yield finding(
                "tree-reduction", where, buffer=buffer, stride=bounds.variable, halves=halves
            )


def row_owners(kernel: Survey) -> Iterator[FoundTechnique]:
    if kernel.products or any(map(accumulator, kernel.in_loop)):
        return
    if kernel.kernel.is_python:
        ids = [x for x in kernel.all if "program_id" in x.statement.text]
        loads = kernel.matching(r"\bload\(")
        is_flat = not kernel.matching(r"None[,\]]") and len(ids) == 1
        by_row = re.compile(r"(?i)\* \w*(?:stride|cols|\bn\b|hidden|dim)|stride\w* \*")
        is_row = any(kernel.depends(each, by_row) for each in loads)
        if is_flat and is_row and (sums := kernel.matching(r"tl\.(?:max|sum)\(")):
            yield finding("block-per-row", spans([*ids, *sums]))
    elif kernel.matching(r"shfl|BlockReduce") or kernel.guards:
        for loop in kernel.all:
            bounds = loop.statement.range
            if (
                bounds
                and read(loop.inner, Space.GLOBAL)
                and kernel.depends(loop, THREAD_ID, bounds.start)
            ):
                if kernel.depends(loop, BLOCK_ID, bounds.start):
                    continue
                by_warp = bounds.step == "warpSize" or kernel.number(loop, bounds.step) == WARP_SIZE
                technique = "warp-per-row" if by_warp else "block-per-row"
                yield finding(technique, spans([loop]), loop=loop.statement.text)
                return


DETECTORS = (
    online_softmax,
    matrix_units,
    register_tiles,
    tile_sizes,
    wide_sums,
    fused_epilogue,
    base_two,
    reductions,
    row_owners,
)
