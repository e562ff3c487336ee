"""Techniques that show in how a kernel shares out its work, and in how it is compiled."""

import re
from collections.abc import Iterator

from ktui.source.anatomy.actions import ActionKind, Space
from ktui.source.anatomy.body import BLOCK_ID, GRID_SIZE, THREAD_ID, spans
from ktui.source.anatomy.found_techniques import FoundTechnique, finding
from ktui.source.anatomy.launch_config import tuning_source
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Shape, Span, names_in


def striding(kernel: Survey) -> Iterator[FoundTechnique]:
    for loop in kernel.all:
        bounds = loop.statement.range
        if not bounds and kernel.is_tile_loop(loop):
            yield finding("persistent-kernel", spans([loop]), loop=loop.statement.text)
        if not bounds or not kernel.depends(loop, GRID_SIZE, bounds.step):
            continue
        if kernel.depends(loop, BLOCK_ID, bounds.start):
            by_thread = kernel.depends(loop, THREAD_ID, bounds.start)
            technique = "grid-stride-loop" if by_thread else "persistent-kernel"
            yield finding(technique, spans([loop]), index=bounds.variable, step=bounds.step)


def grouped_order(kernel: Survey) -> Iterator[FoundTechnique]:
    """A block id that is split into a group and a place in it, with a shorter last group."""
    for step in kernel.matching(r"\bmin(?:imum)?\("):
        size = step.statement.target
        users = kernel.matching(rf"(?:%|/) {size}\b") if size else []
        if len(users) >= 2 and kernel.depends(users[0], BLOCK_ID):
            group = [x for x in names_in(step.statement.value) if x in kernel.settings]
            yield finding(
                "block-swizzle",
                spans([step, *users]),
                group=group and kernel.spelt(group[0]),
                tile=tuple(dict.fromkeys(each.statement.target for each in users)),
            )


def specialised_warps(kernel: Survey) -> Iterator[FoundTechnique]:
    if kernel.roles:
        branch, loads, computes = kernel.roles
        copies = [each for each in loads if each.reads(Space.GLOBAL)]
        products = [each for each in kernel.products if each in computes]
        where = spans([branch, *copies[:2], *products[:2]])
        yield finding("warp-specialisation", where, test=branch.statement.value)
    if barriers := kernel.program.search(r"\bCluster(?:Transaction)?Barrier\b"):
        uses = [
            x
            for x in kernel.matching(r"arrive\w*\(.+\)|wait\(.+\)")
            if x.role is ActionKind.BARRIER
        ]
        yield finding("split-barriers", spans(uses) or [barriers[0][0]])


def tuning(kernel: Survey) -> Iterator[FoundTechnique]:
    tuner = next((x for x in kernel.kernel.decorators if x.short_name == "autotune"), None)
    if tuner:
        header, source = kernel.kernel.header, tuning_source(kernel)
        yield finding(
            "autotuning",
            [Span(header.file, header.first, header.first)],
            key=tuple(re.findall(r"'(\w+)'", tuner.keywords.get("key", ""))),
            knobs=tuple(each.name for each in kernel.settings.values() if each.is_tuned),
            count=not re.search(r"\b(?:for|if) ", source) and source.count("Config("),
        )


def launch_options(kernel: Survey) -> Iterator[FoundTechnique]:
    for technique, name in (("block-size", "num_warps"), ("pipeline-depth", "num_stages")):
        setting = kernel.settings.get(name)
        where = [span for span, _ in kernel.program.search(rf"\b{name}\s*=")]
        is_idle = name == "num_stages" and not any(each.is_loop for each in kernel.all)
        if setting and where and not is_idle and (name, setting.number) != ("num_stages", 1):
            yield finding(technique, where, setting=setting.text, depth=setting.number)


def compiled_branches(kernel: Survey) -> Iterator[FoundTechnique]:
    branches = [
        step
        for step in kernel.all
        if step.function.is_python and step.statement.shape is Shape.BRANCH
        if (names := set(names_in(step.statement.value)) - {"not", "and", "or"})
        if names <= {x.name for x in step.function.parameters if "constexpr" in x.type}
    ]
    if branches:
        used = (x for step in branches for x in names_in(step.statement.value))
        flags = (x for x in used if x not in ("not", "and", "or"))
        yield finding("specialisation", spans(branches), flags=tuple(dict.fromkeys(flags))[:5])


def unrolling(kernel: Survey) -> Iterator[FoundTechnique]:
    if marks := kernel.program.search(r"\bCUTE_UNROLL\b"):
        yield finding("loop-unrolling", (span for span, _ in marks), sign="CUTE_UNROLL")


DETECTORS = (
    specialised_warps,
    striding,
    grouped_order,
    tuning,
    launch_options,
    compiled_branches,
    unrolling,
)
