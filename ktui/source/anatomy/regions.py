"""A kernel's code, divided by what each part is for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from ktui.source.anatomy.actions import Action, ActionKind, Space
from ktui.source.anatomy.body import BLOCK_ID, THREAD_ID, accumulator, extent, spans
from ktui.source.anatomy.find_memory import staging_steps
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Shape, Span, names_in


class RegionKind(StrEnum):
    DATA = "data"
    CONFIG = "config"
    SKELETON = "skeleton"
    PRODUCER = "producer"
    CONSUMER = "consumer"
    MAIN_LOOP = "main-loop"
    BODY = "body"
    EPILOGUE = "epilogue"
    SCHEDULING = "scheduling"
    LAUNCHER = "launcher"


@dataclass(frozen=True)
class Region:
    part: RegionKind
    spans: tuple[Span, ...]
    steps: tuple[Action, ...] = ()

    def holds(self, file: str, line: int) -> bool:
        return any(each.file == file and line in each.lines for each in self.spans)


def read_regions(kernel: Survey) -> dict[RegionKind, Region]:
    """The parts that this kernel has."""
    found = (Region(part, tuple(where), tuple(steps)) for part, where, steps in _parts(kernel))
    return {each.part: each for each in found if each.spans}


def _parts(kernel: Survey) -> Iterator[tuple[RegionKind, list[Span], list[Action]]]:
    views = kernel.matching(r"make_block_ptr|make_tensor_descriptor|make_gmem_ptr|get_tma_tensor")
    declared = [each.span for each in kernel.buffers]
    yield RegionKind.DATA, [*declared, *spans(views)] if declared else [], []
    yield RegionKind.CONFIG, [each.span for each in kernel.settings.values()], []
    if kernel.main_loop:
        yield RegionKind.SKELETON, [kernel.kernel.span], []
        yield RegionKind.MAIN_LOOP, [extent(kernel.main_loop)], [kernel.main_loop, *kernel.in_loop]
        last = [
            each for each in kernel.after_loop if each.role is not ActionKind.CONTROL or each.body
        ]
        last = [each for each in last if each.statement.shape is not Shape.RETURN]
        if any(each.writes(Space.GLOBAL) for each in last):
            yield RegionKind.EPILOGUE, spans(last), last
    else:
        yield RegionKind.BODY, [kernel.kernel.span], kernel.all
    producer, consumer = _sides(kernel)
    if producer and consumer:
        yield RegionKind.PRODUCER, _with_loops(kernel, producer), producer
        yield RegionKind.CONSUMER, _with_loops(kernel, consumer), consumer
    placing = placement(kernel)
    yield RegionKind.SCHEDULING, spans(placing), placing
    if kernel.launch:
        yield RegionKind.LAUNCHER, [kernel.launch.site.caller.span], []


def _sides(kernel: Survey) -> tuple[list[Action], list[Action]]:
    if kernel.roles:
        return kernel.roles[1], kernel.roles[2]
    users = [x for x in kernel.in_loop if x.reads(Space.SHARED) or accumulator(x)]
    if not any(map(accumulator, users)):
        return [], []
    early = [x for x in kernel.in_loop if x.role is ActionKind.LOAD and x.reads(Space.GLOBAL)]
    copies = [each for each in staging_steps(kernel) if each not in kernel.after_loop]
    return [x for x in kernel.all if x in copies or x in early] * bool(copies), users


def _with_loops(kernel: Survey, steps: list[Action]) -> list[Span]:
    """The steps, and the headers of the loops and branches between them and the main loop."""
    outer = (*kernel.main_loop.within, kernel.main_loop.statement) if kernel.main_loop else ()
    around = (x for step in steps for x in step.within if x not in outer and x.body)
    return [*spans(steps), *(each.span for each in around)]


def placement(kernel: Survey) -> list[Action]:
    """The scalar arithmetic that turns block and thread ids into a position in the problem."""
    derived: set[str] = set()
    found = []
    for step in kernel.before_loop or kernel.all:
        statement = step.statement
        is_direct = BLOCK_ID.search(statement.value) or THREAD_ID.search(statement.value)
        is_derived = derived.intersection(names_in(statement.value))
        is_view = re.search(
            r"partition|make_(?:block|fragment)|None|retile|\bsize(?:of)?[(<]", statement.value
        )
        if step.function is not kernel.kernel or statement.shape is Shape.BRANCH:
            continue
        if (
            step.role is ActionKind.SETUP
            and statement.target
            and (is_direct or is_derived)
            and not is_view
        ):
            found.append(step)
            derived.update(statement.targets)
        elif kernel.is_tile_loop(step) and statement.range:
            found.append(step)
            derived.add(statement.range.variable)
    return found
